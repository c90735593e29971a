"""The blind variation that DeepMetis and DeepJanus share."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch

from mutamorph.stages.evolve.found import Inputs, squared_distances
from mutamorph.stages.evolve.genome import Genome

STEP_LOW, STEP_HIGH = 0.1, 0.6
_ATTEMPTS_FOR_FULL_STEP = 20
_MOST_ATTEMPTS = 40


@dataclass
class Rows:
    """Arrays with a row for each individual."""

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def __add__(self, other: Self) -> Self:
        pairs = (
            (getattr(self, column.name), getattr(other, column.name)) for column in fields(self)
        )
        return type(self)(*map(np.concatenate, pairs))


def mutate(
    genome: Genome,
    genes: np.ndarray,
    images: np.ndarray,
    origin: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """One small step for each row, in place. A step that changes no pixel is retried, larger."""
    waiting, kinds = np.arange(len(genes)), rng.random(len(genes))
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        size = rng.uniform(STEP_LOW, STEP_HIGH, len(waiting)) * attempt / _ATTEMPTS_FOR_FULL_STEP
        size *= np.sign(rng.random(len(waiting)) - 0.5)
        trial = genes[waiting]
        chance = np.stack([kinds[waiting], rng.random(len(waiting))], 1)
        genome.nudge(trial, origin[waiting], chance, size)
        drawn = genome.pixels(trial, origin[waiting]).numpy()
        changed = (drawn != images[waiting]).any((1, 2, 3))
        genes[waiting[changed]], images[waiting[changed]] = trial[changed], drawn[changed]
        waiting = waiting[~changed]
        if not len(waiting):
            return


def diverse_seeds(pool: Inputs, groups: np.ndarray, count: int, rng: np.random.Generator) -> Inputs:
    """Equal numbers from each group: one at random, then always the farthest from those chosen."""
    orders = []
    names = rng.permutation(np.unique(groups))[:count]
    for name in names:
        members = np.flatnonzero(groups == name)
        images = pool.images[members]
        chosen, nearest = [int(rng.integers(len(members)))], np.full(len(members), np.inf)
        while len(chosen) < min(len(members), -(-count // len(names))):
            nearest = np.minimum(nearest, squared_distances(images, images[chosen[-1:]])[:, 0])
            chosen.append(int(nearest.argmax()))
        orders += [(turn, members[index]) for turn, index in enumerate(chosen)]
    orders.sort(key=lambda order: order[0])
    return pool[np.array([member for _, member in orders[:count]])]


def distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_distances(torch.from_numpy(these), torch.from_numpy(those)))
