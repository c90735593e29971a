"""The genome for handwriting: a digit is the outline of its strokes."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutamorph.stages.evolve.genome import Genome, unit_rows
from mutamorph.stages.evolve.raster import fill, fill_gradient
from mutamorph.stages.evolve.tracing import trace

# Both as shares of the image's longer side: 1 and 2 pixels of a 28x28 digit.
_LARGEST_SHIFT = 1 / 28
_SMOOTHING = 2 / 28


class Outlines(Genome):
    """As published, a seed is binarised and only its outline is kept.

    Otherwise the grey that tracing loses is added back, so that a seed's own genes give it exactly.
    """

    def __init__(self, seeds: Tensor, *, as_published: bool = False) -> None:
        traced = [trace(grey, binarise=as_published) for grey in seeds[:, 0].numpy()]
        self.height, self.width = seeds.shape[2:]
        self.side, self.values = max(self.height, self.width), self.height * self.width
        self.segments = np.array([len(following) for _, following in traced])
        room = max(1, self.segments.max())
        self.start = np.zeros((len(seeds), 3 * room, 2), np.float32)
        self.following = np.full((len(seeds), room), -1, np.int32)
        for row, (points, following) in enumerate(traced):
            self.start[row, : len(points)] = points
            self.following[row, : len(following)] = following
        self.lost: Tensor | None = None
        if not as_published:
            self.lost = seeds / 255 - self.draw(torch.from_numpy(self.start), np.arange(len(seeds)))

    def draw(self, genes: Tensor, origin: np.ndarray) -> Tensor:
        ink = _Fill.apply(genes, self.following[origin], self.height, self.width)
        return ink if self.lost is None else (ink + self.lost[origin]).clamp(0, 1)

    def nudge(
        self, genes: np.ndarray, origin: np.ndarray, chance: np.ndarray, size: np.ndarray
    ) -> None:
        on_curve = chance[:, 0] < 0.5
        # A segment has two on-curve coordinates, and four in its control points.
        coordinate = (chance[:, 1] * 4 * self.segments[origin]).astype(int)
        point = 3 * (coordinate // 4) + np.where(on_curve, 0, 1 + coordinate // 2 % 2)
        gene = np.arange(len(genes)), point, coordinate % 2
        moved = genes[gene] + size
        edge = np.array([self.width, self.height])[coordinate % 2]
        genes[gene] = np.where(on_curve & ((moved < 0) | (moved > edge)), genes[gene], moved)

    def direction(self, gradient: Tensor, origin: np.ndarray) -> Tensor:
        return unit_rows(self._closeness[origin] @ gradient) * (_LARGEST_SHIFT * self.side)

    def bounded(self, genes: Tensor, origin: np.ndarray, reach: float) -> Tensor:
        start = torch.from_numpy(self.start[origin])
        limit = reach * _LARGEST_SHIFT * self.side
        return start + (genes - start).clamp(-limit, limit)

    @cached_property
    def _closeness(self) -> Tensor:
        """Nearby points move together, so that strokes bend and neither fray nor break."""
        points = torch.from_numpy(self.start)
        return torch.cdist(points, points).div_(_SMOOTHING * self.side).square_().mul_(-0.5).exp_()


class _Fill(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, following: np.ndarray, height: int, width: int) -> Tensor:
        ctx.points, ctx.following = np.ascontiguousarray(points.detach().numpy()), following
        ctx.area = fill(ctx.points, following, height, width)
        # The non-zero rule: loops that wind either way, or twice, are ink.
        return torch.from_numpy(ctx.area).abs().clamp_max_(1)[:, None]

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None, None]:
        slope = np.sign(ctx.area) * (np.abs(ctx.area) <= 1)
        gradient = fill_gradient(ctx.points, ctx.following, upstream[0][:, 0].numpy() * slope)
        return torch.from_numpy(gradient), None, None, None
