"""Measurements of follow-ups, a block of sources at a time. Importing this loads no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mutamorph.core.tasks.base import Task

Values = dict[str, np.ndarray]
"""`prediction`, and where there are any, its `confidence`, the validator's `score` and the
`watched` outputs of `RelationsConfig.watched`."""
CONFIDENCE_STEPS = 255
"""A confidence is kept in one byte."""


class Repeats(NamedTuple):
    sources: np.ndarray
    same_as: np.ndarray
    """For each source and node, the first node that has the same content. Node 0 is the source."""


class Block(NamedTuple):
    sources: np.ndarray
    same_as: np.ndarray
    values: Values
    """One of each for every distinct cell, row by row."""

    def grids(self) -> Values:
        """The same, with a value in every cell."""
        firsts = distinct_cells(self.same_as).cumsum().reshape(self.same_as.shape) - 1
        places = np.take_along_axis(firsts, self.same_as, 1)
        return {name: values[places] for name, values in self.values.items()}

    def source_predictions(self) -> np.ndarray:
        counts = distinct_cells(self.same_as).sum(1)
        return self.values["prediction"][counts.cumsum() - counts]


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
