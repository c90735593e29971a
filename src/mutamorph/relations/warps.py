"""Image relations that move pixels. `maps` says where to."""

from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from mutamorph.data.batches import join, take
from mutamorph.relations import maps
from mutamorph.relations.maps import Matrix

_MOST_SMOOTHED_SIDE = 64


def rotation(images: Tensor, *, degrees: float, smooth: bool) -> Tensor:
    return _warp(images, maps.rotation(images.shape[2:], degrees=degrees), smooth)


def perspective(images: Tensor, *, tilt: float) -> Tensor:
    return _warp(images, maps.perspective(images.shape[2:], tilt=tilt), smooth=True)


def shear(images: Tensor, *, factor: float) -> Tensor:
    return _warp(images, maps.shear(images.shape[2:], factor=factor))


def translation(images: Tensor, *, x: int, y: int) -> Tensor:
    height, width = images.shape[2:]
    moved = torch.zeros_like(images)
    if abs(x) < width and abs(y) < height:
        moved[..., _overlap(-y, height), _overlap(-x, width)] = images[
            ..., _overlap(y, height), _overlap(x, width)
        ]
    return moved


def hflip(images: Tensor) -> Tensor:
    return images.flip(3)


def vflip(images: Tensor) -> Tensor:
    return images.flip(2)


def scale(images: Tensor, *, factor: float) -> Tensor:
    return _warp(images, maps.scale(images.shape[2:], factor=factor))


def crop(images: Tensor, seeds: np.ndarray, *, share: float) -> Tensor:
    order = np.argsort(seeds, kind="stable")
    distinct, counts = np.unique(seeds, return_counts=True)
    parts = [
        _warp(part, maps.crop(images.shape[2:], seed=seed, share=share))
        for seed, part in zip(distinct, take(images, order).split(counts.tolist()), strict=True)
    ]
    return take(join(parts), order.argsort())


def _overlap(shift: int, length: int) -> slice:
    return slice(max(0, shift), length + min(0, shift))


def _warp(images: Tensor, matrix: Matrix, smooth: bool = False) -> Tensor:
    """Takes the nearest pixel. In a small image a mild warp would then move none: see `smooth`."""
    height, width = images.shape[2:]
    if smooth and min(height, width) <= _MOST_SMOOTHED_SIDE:
        across, down = _origins(height, width, matrix)
        grid = torch.from_numpy(np.stack([2 * across / width - 1, 2 * down / height - 1], -1))
        planes = images.reshape(1, -1, height, width).float()
        warped = functional.grid_sample(planes, grid[None].to(images.device), align_corners=False)
        return warped.add_(0.5).int().to(torch.uint8).view(images.shape)
    origins = _pixel_map(height, width, matrix, images.device)
    planes = functional.pad(images.reshape(-1, len(origins)), (1, 0))
    return planes.gather(1, origins.expand(len(planes), -1)).view(images.shape)


def _origins(height: int, width: int, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Where in the source the centre of each pixel lies."""
    x, y = np.arange(0.5, width, dtype="f4"), np.arange(0.5, height, dtype="f4")[:, None]
    rows = np.array([*(*matrix, 0, 0)[:8], 1], "f4").reshape(3, 3)
    across, down, depth = (row[0] * x + (row[1] * y + row[2]) for row in rows)
    return np.divide(across, depth, out=across), np.divide(down, depth, out=down)


@lru_cache(maxsize=8)
def _pixel_map(height: int, width: int, matrix: Matrix, device: torch.device) -> Tensor:
    """The source's pixel that each one comes from, counted from 1. Outside the source it is 0."""
    if len(matrix) == 6:
        # Pillow draws the map, so the result is its own by construction.
        numbered = np.arange(1, height * width + 1, dtype=np.int32).reshape(height, width)
        image = Image.fromarray(numbered).transform((width, height), Image.Transform.AFFINE, matrix)
        numbers = np.asarray(image)
    else:
        across, down = (np.floor(own).astype(np.int32) for own in _origins(height, width, matrix))
        is_inside = (across.view(np.uint32) < width) & (down.view(np.uint32) < height)
        numbers = (down * width + across + 1) * is_inside
    return torch.from_numpy(numbers.astype(np.int64).ravel()).to(device)
