"""Image relations that move pixels. Each is a matrix from a follow-up's place to the source's."""

from functools import lru_cache
from math import cos, radians, sin

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from mutamorph.data.batches import join, take

Matrix = tuple[float, ...]
"""As Pillow takes it: 6 numbers for an affine map, or 8 for a perspective one."""
_MOST_SMOOTHED_SIDE = 64


def rotation(images: Tensor, *, degrees: float, smooth: bool) -> Tensor:
    height, width = images.shape[2:]
    angle = -radians(degrees % 360)
    # Rounded and summed as Pillow does, so that the same pixel wins at a tie.
    along, across = round(cos(angle), 15), round(sin(angle), 15)
    left = along * -width / 2 + across * -height / 2 + width / 2
    top = -across * -width / 2 + along * -height / 2 + height / 2
    return _warp(images, (along, across, left, -across, along, top), smooth)


def perspective(images: Tensor, *, tilt: float) -> Tensor:
    """The right edge turns away and gets shorter, while all four corners stay in the frame."""
    height, width = images.shape[2:]
    kept = 1 - tilt
    matrix = (kept, 0, 0, -tilt * height / (2 * width), 1, 0, -tilt / width, 0)
    return _warp(images, matrix, smooth=True)


def shear(images: Tensor, *, factor: float) -> Tensor:
    return _warp(images, (1, factor, 0, 0, 1, 0))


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
    return _warp(images, _zoom(images, 1 / factor, 0.5, 0.5))


def crop(images: Tensor, seeds: np.ndarray, *, share: float) -> Tensor:
    order = np.argsort(seeds, kind="stable")
    distinct, counts = np.unique(seeds, return_counts=True)
    parts = [
        _warp(part, _zoom(images, share, *np.random.default_rng(seed).random(2).tolist()))
        for seed, part in zip(distinct, take(images, order).split(counts.tolist()), strict=True)
    ]
    return take(join(parts), order.argsort())


def _overlap(shift: int, length: int) -> slice:
    return slice(max(0, shift), length + min(0, shift))


def _zoom(images: Tensor, share: float, across: float, down: float) -> Matrix:
    height, width = images.shape[2:]
    return share, 0, (1 - share) * width * across, 0, share, (1 - share) * height * down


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
