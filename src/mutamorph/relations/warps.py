"""Image relations that move pixels. Each is a gather along a map that Pillow itself draws."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def rotation(images: Tensor, *, degrees: float) -> Tensor:
    return _warp(images, degrees)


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
    cropped = torch.empty_like(images)
    for seed in np.unique(seeds):
        rows = np.flatnonzero(seeds == seed)
        place = np.random.default_rng(seed).random(2).tolist()
        cropped[rows] = _warp(images[rows], _zoom(images, share, *place))
    return cropped


def _overlap(shift: int, length: int) -> slice:
    return slice(max(0, shift), length + min(0, shift))


def _zoom(images: Tensor, share: float, across: float, down: float) -> tuple[float, ...]:
    height, width = images.shape[2:]
    return share, 0, (1 - share) * width * across, 0, share, (1 - share) * height * down


def _warp(images: Tensor, how: Any) -> Tensor:
    origins, inside = _pixel_map(*images.shape[2:], how, images.device)
    planes = images.reshape(-1, len(origins))
    return planes.gather(1, origins.expand(planes.shape)).bitwise_and_(inside).view(images.shape)


@lru_cache(maxsize=8)
def _pixel_map(height: int, width: int, how: Any, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where each pixel comes from, and a mask that is 0 where it comes from outside."""
    numbered = Image.fromarray(
        np.arange(1, height * width + 1, dtype=np.int32).reshape(height, width)
    )
    if isinstance(how, tuple):
        warped = numbered.transform(numbered.size, Image.Transform.AFFINE, how)
    else:
        warped = numbered.rotate(how)
    numbers = torch.from_numpy(np.array(warped, np.int64).ravel()).to(device)
    return (numbers - 1).clamp_(min=0), (numbers > 0).to(torch.uint8) * 255
