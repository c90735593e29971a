"""DEAP's NSGA-II on arrays. Every objective is maximised."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from deap import base, tools


class Standing(base.Fitness):
    """A row's objectives and crowding distance, in the shape of a DEAP individual."""

    weights = (1.0, 1.0)
    # Hides DEAP's property, which divides by the weights at each of its many reads.
    values: Sequence[float] = ()

    def __init__(self, row: int, objectives: Sequence[float]) -> None:
        self.row = row
        self.values = self.wvalues = objectives

    @property
    def fitness(self) -> Self:
        return self


def survivors(first: np.ndarray, second: np.ndarray, count: int) -> list[Standing]:
    """The best `count` rows by non-dominated sorting and crowding, least dominated first."""
    objectives = zip(first.tolist(), second.tolist(), strict=True)
    return tools.selNSGA2([Standing(*row) for row in enumerate(objectives)], count, nd="log")


def rows(standings: list[Standing]) -> np.ndarray:
    return np.array([standing.row for standing in standings])


def tournament(standings: list[Standing]) -> np.ndarray:
    """As many winners as entrants, as positions in the list. DEAP draws from `random`."""
    position = {standing.row: index for index, standing in enumerate(standings)}
    return np.array(
        [position[won.row] for won in tools.selTournamentDCD(standings, len(standings))]
    )
