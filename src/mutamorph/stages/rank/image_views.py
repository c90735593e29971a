"""Other looks at float images in [0, 1]: label-preserving changes, and vectors to compare."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

_SIDE = 28
_DIRECTIONS = 12


def _shift(images: Tensor, down: int, across: int) -> Tensor:
    """By one pixel for each 32 of the side, so that a model which shrinks the image sees it."""
    step = max(1, min(images.shape[2:]) // 32)
    margins = (across * step, -across * step, down * step, -down * step)
    return (
        functional.pad(images, margins, mode="replicate") if min(images.shape[2:]) > 1 else images
    )


def _warp(images: Tensor, degrees: float = 0, scale: float = 1) -> Tensor:
    aspect = images.shape[2] / images.shape[3]
    cos, sin = (part(math.radians(degrees)) / scale for part in (math.cos, math.sin))
    matrix = images.new_tensor([[[cos, -sin * aspect, 0], [sin / aspect, cos, 0]]])
    grid = functional.affine_grid(matrix, [1, *images.shape[1:]], align_corners=False)
    # As channels of one image, all share the sampling positions.
    planes = images.flatten(0, 1)[None]
    warped = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    return warped.view(images.shape)


def _blur(images: Tensor) -> Tensor:
    rows = _shift(images, -1, 0) + images + _shift(images, 1, 0)
    return (_shift(rows, 0, -1) + rows + _shift(rows, 0, 1)) / 9


# These work on floats and repeat the border, unlike the relations, whose bytes follow Pillow's.
FAMILIES: dict[str, list[Callable[[Tensor], Tensor]]] = {
    "shift": [partial(_shift, down=y, across=x) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y],
    "rotation": [partial(_warp, degrees=degrees) for degrees in (-10, -5, 5, 10)],
    "scale": [partial(_warp, scale=scale) for scale in (0.92, 1.08)],
    "gain": [lambda images: images * 0.7, lambda images: (images * 1.3).clamp_max(1)],
    "gamma": [lambda images: images**0.7, lambda images: images**1.4],
    "blur": [_blur],
    "mirror": [lambda images: images.flip(3)],
}


def image_vectors(images: Tensor) -> dict[str, Tensor]:
    """Two spaces that owe nothing to the model, and whose size is the same for every image."""
    small = functional.interpolate(images, _SIDE, mode="bilinear", antialias=True)
    grey = small.mean(1, keepdim=True)
    colour = functional.avg_pool2d((small - grey).expand(-1, 3, -1, -1), 4) * 4
    pixels = grey - grey.mean((2, 3), keepdim=True)
    return {
        "input": torch.cat([pixels.flatten(1), colour.flatten(1)], dim=1),
        "edges": _edge_histograms(grey),
    }


def _edge_histograms(grey: Tensor) -> Tensor:
    """How much edge of each direction lies around each point of a 7 x 7 grid."""
    padded = functional.pad(grey, (1,) * 4, mode="replicate")
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    turns = torch.atan2(down, across).flatten(2) * (_DIRECTIONS / math.tau)
    strength = torch.hypot(down, across).flatten(2)
    lower, upper_share = turns.floor().long(), turns - turns.floor()
    planes = grey.new_zeros(len(grey), _DIRECTIONS, _SIDE**2)
    planes.scatter_(1, lower % _DIRECTIONS, strength * (1 - upper_share))
    planes.scatter_(1, (lower + 1) % _DIRECTIONS, strength * upper_share)
    places = torch.arange(_SIDE, device=grey.device)
    window = (1 - (places[:, None] - (places[::4] + 1.5)).abs() / 4).clamp_min(0)
    pooled = (planes.view(-1, _SIDE, _SIDE) @ window).mT @ window
    return pooled.view(len(grey), -1).sqrt()
