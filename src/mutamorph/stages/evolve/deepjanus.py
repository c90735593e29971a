"""DeepJanus (Riccio and Tonella, ESEC/FSE 2020): pairs that straddle the original's boundary."""

import random
from dataclasses import dataclass

import numpy as np
import torch

from mutamorph.core.progress import progress
from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve import nsga
from mutamorph.stages.evolve.found import Found, Inputs, collect
from mutamorph.stages.evolve.genome import Genome
from mutamorph.stages.evolve.population import Rows, distances, mutate
from mutamorph.stages.evolve.settings import DeepMetisConfig

# The published 4.0 is for the 784 pixels of a digit.
_THRESHOLD_PER_ROOT_PIXEL = 4.0 / 28
_TIGHTNESS = 0.1
_STRADDLING = -0.1


@dataclass
class Pairs(Rows):
    """The second axis of `genes`, `images` and `margins` holds the two halves."""

    genes: np.ndarray
    images: np.ndarray
    origin: np.ndarray
    margins: np.ndarray
    width: np.ndarray
    """The distance between the halves."""

    def distances_to(self, others: "Pairs") -> np.ndarray:
        """The mean, over the four halves, of the distance to the other pair's nearer half."""
        halves = (pairs.images.reshape(-1, pairs.images[0, 0].size) for pairs in (self, others))
        apart = distances(*halves).reshape(len(self.origin), 2, -1, 2)
        a, b, c, d = (apart[:, mine, :, theirs] for mine in (0, 1) for theirs in (0, 1))
        return (np.minimum(a, b) + np.minimum(c, d) + np.minimum(a, c) + np.minimum(b, d)) / 4


def archived(archive: Pairs, pair: Pairs) -> Pairs:
    """A distant pair joins. Another replaces its nearest member if it is tighter."""
    if len(archive.origin):
        apart = pair.distances_to(archive)[0]
        if apart.min() <= _THRESHOLD_PER_ROOT_PIXEL * np.sqrt(pair.images[0, 0].size):
            if pair.width[0] >= archive.width[apart.argmin()]:
                return archive
            archive = archive[np.arange(len(apart)) != apart.argmin()]
    return archive + pair


@torch.inference_mode()
def deepjanus(
    seeds: Inputs, genome: Genome, original: Ensemble, config: DeepMetisConfig, seed: int
) -> Found:
    random.seed(seed)
    rng = np.random.default_rng(seed)
    size, origin = config.population, np.arange(len(seeds))
    traced = genome.pixels(genome.start, origin)
    margins = original.margins(traced, seeds.labels, squash=True).amin(0)
    genes, images, twice = (
        np.stack([half, half], 1) for half in (genome.start, traced.numpy(), margins.numpy())
    )
    twins = Pairs(genes, images, origin, twice, np.zeros(len(seeds)))

    def born(pairs: Pairs) -> Pairs:
        half = np.arange(len(pairs.origin)), rng.integers(2, size=len(pairs.origin))
        genes, images = pairs.genes[half], pairs.images[half]
        mutate(genome, genes, images, pairs.origin, rng)
        margins = original.margins(
            torch.from_numpy(images), seeds.labels[pairs.origin], squash=True
        )
        pairs.genes[half], pairs.images[half], pairs.margins[half] = genes, images, margins.amin(0)
        gap = (pairs.images[:, 0].astype(np.float32) - pairs.images[:, 1]).reshape(len(genes), -1)
        pairs.width = np.linalg.norm(gap, axis=1) / 255
        return pairs

    archive = twins[origin[:0]]
    everyone = new = born(twins[np.arange(size) % len(seeds)])
    for generation in progress(range(config.generations + 1), "deepjanus", unit="generation"):
        product = everyone.margins.prod(1)
        sparseness = everyone.distances_to(archive).min(1) if len(archive.origin) else 1.0
        standings = nsga.survivors(
            -np.where(product < 0, _STRADDLING, product),
            sparseness - _TIGHTNESS * everyone.width,
            size,
        )
        for row in np.flatnonzero(new.margins.prod(1) < 0):
            archive = archived(archive, new[np.array([row])])
        if generation < config.generations:
            parents = nsga.rows(standings)
            winners = parents[nsga.tournament(standings)]
            if len(archive.origin):
                parents = parents[: max(0, size - rng.integers(1, config.repopulation))]
                parents = parents[everyone.margins[parents].max(1) >= 0]
            fresh = rng.integers(len(seeds), size=size - len(parents))
            new = born(twins[fresh] + everyone[winners])
            everyone = everyone[parents] + new
    right = archive.images[np.arange(len(archive.origin)), archive.margins.argmax(1)]
    inputs = collect(seeds, archive.origin.tolist(), list(torch.from_numpy(right)))
    return Found(inputs, archive.width)
