"""PRIMA's five image rules. A mutant is a few new pixel values, written out only for its pass.

Every image of one size meets the same regions, noise and permutations, so features depend on
neither the batch nor the shard.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.predictor import Stream
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import rows_per_batch

LARGEST_GRID = 16
PATCH_SIGMA = 0.1
SCATTERED_SIGMA = 0.8
SCATTERED_SHARE = 0.05


@dataclass(frozen=True)
class Regions:
    """Mutants x values. A region smaller than the others repeats its entries."""

    positions: Tensor
    """Into a flattened image."""
    shuffled: Tensor
    noise: Tensor


IMAGE_RULES: dict[str, Callable[[Tensor, Tensor, Regions], Tensor]] = {
    "pixel_fuzzing": lambda flat, old, regions: (old + regions.noise.to(old)).clamp_(0, 1),
    "pixel_reverse": lambda flat, old, regions: 1 - old,
    "pixel_black": lambda flat, old, regions: torch.zeros_like(old),
    "pixel_white": lambda flat, old, regions: torch.ones_like(old),
    "pixel_shuffling": lambda flat, old, regions: flat[:, regions.shuffled],
}


@lru_cache(maxsize=4)
def patches(shape: tuple[int, ...], size: int | None, seed: int) -> Regions:
    """A tiling by `size`; without one, by 2, or by what keeps the grid within 16 x 16."""

    def cells(length: int) -> np.ndarray:
        if size is None and length > 2 * LARGEST_GRID:
            return np.arange(length) * LARGEST_GRID // length
        return np.arange(length) // (size or 2)

    rows, columns = cells(shape[1]), cells(shape[2])
    cell = (rows[:, None] * (columns[-1] + 1) + columns).ravel()
    groups = np.split(np.argsort(cell, kind="stable"), np.bincount(cell).cumsum()[:-1])
    return _regions(groups, shape, PATCH_SIGMA, np.random.default_rng(derive_seed(seed, "patches")))


@lru_cache(maxsize=4)
def scattered(shape: tuple[int, ...], count: int, seed: int) -> Regions:
    rng = np.random.default_rng(derive_seed(seed, "scattered"))
    area = shape[1] * shape[2]
    size = max(1, round(SCATTERED_SHARE * area))
    groups = [rng.choice(area, size, replace=False) for _ in range(count)]
    return _regions(groups, shape, SCATTERED_SIGMA, rng)


def _regions(
    groups: list[np.ndarray], shape: tuple[int, ...], sigma: float, rng: np.random.Generator
) -> Regions:
    planes = np.arange(shape[0])[:, None] * shape[1] * shape[2]
    width = shape[0] * max(map(len, groups))

    def stacked(rows: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack([np.resize(row, width) for row in rows]))

    return Regions(
        stacked([planes + pixels for pixels in groups]),
        stacked([planes + rng.permutation(pixels) for pixels in groups]),
        stacked([rng.normal(0, sigma, shape[0] * len(pixels)) for pixels in groups]).float(),
    )


def image_mutants(images: Tensor, rule: str, regions: Regions) -> Stream:
    """Yields mutants of float images in [0, 1]. An id is a row `(image, region)`.

    A mutant that equals its image, as black on black does, needs no pass and is left out.
    """
    flat = images.flatten(1)
    positions = regions.positions.to(images.device)
    old = flat[:, positions]
    new = IMAGE_RULES[rule](flat, old, regions)
    changed = (new != old).any(2).nonzero()
    for start in range(0, len(changed), step := rows_per_batch(images)):
        ids = changed[start : start + step]
        image, region = ids.T
        mutants = flat.index_select(0, image).scatter_(1, positions[region], new[image, region])
        yield ids.cpu().numpy(), mutants.view(-1, *images.shape[1:])
