"""The genome for handwriting: a digit is the outline of its strokes."""

import numpy as np
import torch
from torch import Tensor

from mutamorph.stages.evolve.genome import Genome
from mutamorph.stages.evolve.raster import fill
from mutamorph.stages.evolve.tracing import trace


class Outlines(Genome):
    """Only a seed's outline is kept. As published, the seed is binarised first."""

    def __init__(self, seeds: Tensor, *, binarise: bool = True) -> None:
        traced = [trace(grey, binarise=binarise) for grey in seeds[:, 0].numpy()]
        self.height, self.width = seeds.shape[2:]
        self.segments = np.array([len(following) for _, following in traced])
        room = max(1, self.segments.max())
        self.start = np.zeros((len(seeds), 3 * room, 2), np.float32)
        self.following = np.full((len(seeds), room), -1, np.int32)
        for row, (points, following) in enumerate(traced):
            self.start[row, : len(points)] = points
            self.following[row, : len(following)] = following

    def draw(self, genes: Tensor, origin: np.ndarray) -> Tensor:
        points = np.ascontiguousarray(genes.numpy())
        area = fill(points, self.following[origin], self.height, self.width)
        # The non-zero rule: loops that wind either way, or twice, are ink.
        return torch.from_numpy(area).abs().clamp_max_(1)[:, None]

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
