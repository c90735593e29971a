"""The genome for any image: mild amounts of the relations' transforms, and a smooth warp.

Every gene lies in [-1, 1], and zeros give the seed back unchanged.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.stages.evolve.genome import Genome

# What a gene of 1 does. Lengths are shares of the image's side.
_ROTATION = math.radians(5)
_SHEAR = 0.1
_TRANSLATION = 1 / 28
_WARP = 1 / 28
_BRIGHTNESS = _CONTRAST = 0.2
_SHARPNESS = 0.5
_GLOBAL_GENES = 7


class Warps(Genome):
    def __init__(self, seeds: Tensor, knots: int = 6) -> None:
        self.seeds, self.knots = seeds, knots
        self.start = np.zeros((len(seeds), _GLOBAL_GENES + 2 * knots**2), np.float32)
        height, width = seeds.shape[2:]
        self._down, self._across = _spline(height, knots), _spline(width, knots)
        y, x = torch.meshgrid(_centres(height), _centres(width), indexing="ij")
        self._places = torch.stack([x, y])
        zero, one, aspect = torch.zeros_like(x), torch.ones_like(x), height / width
        # Sampling places span [-1, 1], twice the side. Small angles make rotation linear.
        self._motions = torch.stack(
            [
                torch.stack([y * aspect, -x / aspect]) * _ROTATION,
                torch.stack([y * aspect, zero]) * _SHEAR,
                torch.stack([one, zero]) * 2 * _TRANSLATION,
                torch.stack([zero, one]) * 2 * _TRANSLATION,
            ]
        ).flatten(1)

    def draw(self, genes: Tensor, origin: np.ndarray) -> Tensor:
        images = self.seeds[origin].float().div_(255)
        brightness, contrast, sharpness = genes[:, 4:_GLOBAL_GENES, None, None, None].unbind(1)
        detail = images - _blurred(images)
        variation = images - images.mean((1, 2, 3), keepdim=True)
        images = images.addcmul(detail, _SHARPNESS * sharpness)
        images = images.addcmul(variation, _CONTRAST * contrast) * (1 + _BRIGHTNESS * brightness)
        knots = genes[:, _GLOBAL_GENES:].view(-1, 2, self.knots, self.knots) * (2 * _WARP)
        warp = self._down @ (knots @ self._across.T)
        places = self._places + warp + (genes[:, :4] @ self._motions).view_as(warp)
        grid = places.permute(0, 2, 3, 1)
        return functional.grid_sample(
            images, grid, padding_mode="border", align_corners=False
        ).clamp(0, 1)

    def nudge(
        self, genes: np.ndarray, origin: np.ndarray, chance: np.ndarray, size: np.ndarray
    ) -> None:
        local = _GLOBAL_GENES + chance[:, 1] * 2 * self.knots**2
        column = np.where(chance[:, 0] < 0.5, chance[:, 1] * _GLOBAL_GENES, local).astype(int)
        gene = np.arange(len(genes)), column
        genes[gene] = np.clip(genes[gene] + size, -1, 1)


def _centres(size: int) -> Tensor:
    return (2 * torch.arange(size) + 1) / size - 1


def _spline(size: int, knots: int) -> Tensor:
    """Each knot's weight at each pixel. The weights are positive and sum to 1."""
    offsets = (_centres(size)[:, None] - torch.linspace(-1, 1, knots)) * (knots - 1) / 2
    return torch.softmax(-2 * offsets.square(), 1)


def _blurred(images: Tensor) -> Tensor:
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + 2 * padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16
