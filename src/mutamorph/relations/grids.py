"""Measurements of follow-ups, a block of sources at a time. Importing this loads no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mutamorph.core.tasks.base import Task


class Repeats(NamedTuple):
    sources: np.ndarray
    same_as: np.ndarray
    """For each source and node, the first node that has the same content. Node 0 is the source."""


class Block(NamedTuple):
    sources: np.ndarray
    same_as: np.ndarray
    predictions: np.ndarray
    """One for each distinct cell, row by row."""
    scores: np.ndarray | None = None
    """The validator's, in the same order."""

    def grids(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The predictions and scores, with a value in every cell."""
        firsts = distinct_cells(self.same_as).cumsum().reshape(self.same_as.shape) - 1
        places = np.take_along_axis(firsts, self.same_as, 1)
        return self.predictions[places], None if self.scores is None else self.scores[places]

    def source_predictions(self) -> np.ndarray:
        counts = distinct_cells(self.same_as).sum(1)
        return self.predictions[counts.cumsum() - counts]


@dataclass(frozen=True)
class Measurements:
    """What one model made of every follow-up."""

    task: Task
    classes: list[str] | None
    blocks: Iterable[Block]
    is_validated: bool

    def source_predictions(self) -> np.ndarray:
        return np.concatenate([block.source_predictions() for block in self.blocks])


def distinct_cells(same_as: np.ndarray) -> np.ndarray:
    return same_as == np.arange(same_as.shape[1])
