"""What every search takes and returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


@dataclass(frozen=True)
class Inputs:
    """Labelled uint8 images of one size. `rows` are their places in the split they came from."""

    images: Tensor
    labels: Tensor
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Inputs":
        return Inputs(self.images[chosen], self.labels[chosen], self.rows[chosen])


@dataclass(frozen=True)
class Found:
    """New inputs, each with the label and the row of its seed."""

    inputs: Inputs
    fitness: np.ndarray
    """In the search's own terms: see docs/methods/evolve.md."""
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The archive's state at some generations."""
    cost: dict[str, float] = field(default_factory=dict)
    """Model `passes` and CPU `seconds`, with the screening of seeds and their tracing."""


def collect(seeds: Inputs, origin: list[int], images: list[Tensor]) -> Inputs:
    parents = seeds[np.array(origin, int)]
    return Inputs(torch.stack(images) if images else parents.images, parents.labels, parents.rows)


def archive_report(fitness: ArrayLike, seeds: ArrayLike) -> dict[str, Any]:
    """In DeepMetis's format, where most numbers are strings. No seed ever leaves an archive."""
    size, covered = np.size(fitness), len(np.unique(seeds))
    figures: dict[str, Any] = {"min": np.min, "max": np.max, "avg": np.mean, "std": np.std}
    return {
        "archive_len": str(size),
        "covered_seeds": covered,
        "final_seeds": covered,
        **{
            f"{name}_fitness": str(float(figure(fitness)) if size else None)
            for name, figure in figures.items()
        },
    }


def squared_distances(these: Tensor, those: Tensor) -> np.ndarray:
    """Between uint8 images scaled to [0, 1]. Exact, so equal images are at 0."""
    a, b = these.flatten(1).double(), those.flatten(1).double()
    squares = torch.addmm(a.square().sum(1, keepdim=True) + b.square().sum(1), a, b.T, alpha=-2)
    return squares.numpy() / 255**2
