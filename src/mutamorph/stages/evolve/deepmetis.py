"""DeepMetis (Riccio, Humbatova, Jahangirova and Tonella, ASE 2021): the published search."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mutamorph.core.progress import progress
from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve import nsga
from mutamorph.stages.evolve.found import Found, Inputs, archive_report, collect
from mutamorph.stages.evolve.genome import Genome
from mutamorph.stages.evolve.population import Rows, distances, mutate
from mutamorph.stages.evolve.settings import DeepMetisConfig

_REPORT_EVERY = 300


@dataclass
class Individuals(Rows):
    genes: np.ndarray
    images: np.ndarray
    origin: np.ndarray
    fitness: np.ndarray
    """The sum of the mutant instances' margins, where an error counts -1. Lower is better."""
    candidate: np.ndarray
    """A mutant instance errs, and the original does not."""
    invalid: np.ndarray
    """Both err."""


class Archive:
    """Candidates compete only with those from the same seed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.by_seed: dict[int, list[tuple[float, np.ndarray]]] = {}

    def offer(self, origin: int, fitness: float, image: np.ndarray) -> None:
        rivals = self.by_seed.setdefault(origin, [])
        full = len(rivals) == self.capacity
        if full and fitness >= rivals[-1][0]:
            return
        if not any(np.array_equal(image, other) for _, other in rivals):
            rivals[self.capacity - 1 :] = [(fitness, image.copy())]
            rivals.sort(key=lambda rival: rival[0])

    def members(self) -> list[tuple[int, float, np.ndarray]]:
        return [(origin, *rival) for origin, rivals in self.by_seed.items() for rival in rivals]

    def sparseness(self, images: np.ndarray) -> np.ndarray:
        """The distance to the nearest member that is another image, or 1 without one."""
        if not self.by_seed:
            return np.ones(len(images))
        apart = distances(images, np.stack([image for *_, image in self.members()]))
        nearest = np.where(apart > 0, apart, np.inf).min(1)
        return np.where(np.isfinite(nearest), nearest, 1.0)

    def report(self) -> dict[str, Any]:
        members = self.members()
        return archive_report(
            [fitness for _, fitness, _ in members], [seed for seed, *_ in members]
        )


@torch.inference_mode()
def deepmetis(
    seeds: Inputs,
    genome: Genome,
    original: Ensemble,
    mutant: Ensemble,
    config: DeepMetisConfig,
    seed: int,
) -> Found:
    random.seed(seed)
    rng = np.random.default_rng(seed)
    size, archive = config.population, Archive(config.per_seed)
    traced = genome.pixels(genome.start, np.arange(len(seeds))).numpy()

    def born(genes: np.ndarray, images: np.ndarray, origin: np.ndarray) -> Individuals:
        mutate(genome, genes, images, origin, rng)
        pixels, labels = torch.from_numpy(images), seeds.labels[origin]
        margins = mutant.margins(pixels, labels, squash=True).numpy()
        fitness = np.where(margins < 0, -1, margins).sum(0, dtype=np.float64)
        # The original is in no objective, so only the mutant's errors need its opinion.
        errs = margins.min(0) < 0
        right = np.zeros_like(errs)
        rows = torch.from_numpy(errs)
        right[errs] = (original.margins(pixels[rows], labels[rows]) >= 0).all(0).numpy()
        return Individuals(genes, images, origin, fitness, errs & right, errs & ~right)

    def select(everyone: Individuals, new: Individuals) -> list[nsga.Standing]:
        sparseness = archive.sparseness(everyone.images)
        for row in np.flatnonzero(new.candidate):
            archive.offer(int(new.origin[row]), new.fitness[row], new.images[row])
        return nsga.survivors(-everyone.fitness, sparseness, size)

    origin = np.arange(size) % len(seeds)
    everyone = born(genome.start[origin], traced[origin], origin)
    standings, reports = select(everyone, everyone), {}
    for generation in progress(range(1, config.generations + 1), "deepmetis", unit="generation"):
        parents = nsga.rows(standings)
        winners = parents[nsga.tournament(standings)]
        if archive.by_seed:
            parents = parents[: max(0, size - rng.integers(1, config.repopulation))]
            parents = parents[~everyone.invalid[parents]]
        fresh = rng.integers(len(seeds), size=size - len(parents))
        new = born(
            np.concatenate([genome.start[fresh], everyone.genes[winners]]),
            np.concatenate([traced[fresh], everyone.images[winners]]),
            np.concatenate([fresh, everyone.origin[winners]]),
        )
        everyone = everyone[parents] + new
        standings = select(everyone, new)
        if generation % _REPORT_EVERY == 0:
            reports[str(generation)] = archive.report()
    members = archive.members()
    images = [torch.from_numpy(image) for *_, image in members]
    return Found(
        collect(seeds, [origin for origin, *_ in members], images),
        np.array([fitness for _, fitness, _ in members]),
        reports,
    )
