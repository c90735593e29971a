"""The default search: gradient steps and NSGA-II, from the most fragile seeds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve import nsga
from mutamorph.stages.evolve.forecast import Forecaster
from mutamorph.stages.evolve.found import Found, Inputs
from mutamorph.stages.evolve.genome import Genome
from mutamorph.stages.evolve.population import Rows, distances
from mutamorph.stages.evolve.selection import Candidates, best_set, undominated, unlike
from mutamorph.stages.evolve.settings import GuidedConfig
from mutamorph.stages.evolve.steps import Stepper
from mutamorph.validity.validity import Validity

_SCREENED = 0.8
"""Of the shortlist, so that runs differ."""
_HEADROOM = 0.15
"""Steps aim this many standard deviations above the margin that `original_right` asks for."""
_GAP_PER_MARGIN = 0.3
"""A seed's gap shrinks as it moves to the boundary, and grows as it moves away."""
_RISK_PRICE = 0.3


@dataclass
class Individuals(Rows):
    genes: np.ndarray
    move: np.ndarray
    """The change of genes that gives the next child."""
    images: np.ndarray
    origin: np.ndarray
    merit: np.ndarray


class Guided:
    """One run against one mutant. `fault_free` are those guides' margins on the shortlist."""

    def __init__(
        self,
        shortlist: Inputs,
        fault_free: np.ndarray,
        mutant: Ensemble,
        config: GuidedConfig,
        seed: int,
    ) -> None:
        self.mutant, self.config = mutant, config
        self._size = max(config.inputs, config.population)
        rows = np.random.default_rng(seed).permutation(len(shortlist))
        rows = rows[: max(self._size, round(_SCREENED * len(rows)))]
        self.sample = sample = shortlist[rows]
        faulty = mutant.margins(sample.images, sample.labels).numpy()
        self.forecaster = Forecaster(fault_free[:, rows], faulty)
        self._unchanged = Candidates.of(
            self.forecaster.seeds, sample.images.numpy(), np.arange(len(sample))
        )
        self._aim = ndtri(config.original_right) + _HEADROOM

    def seeds(self) -> Found:
        """The best starting inputs, as they are."""
        return self._best_of(self._unchanged)

    def evolved(
        self,
        steering: Ensemble,
        checking: Ensemble,
        genome_of: Callable[[Tensor], Genome],
        validity: Validity,
    ) -> Found:
        rows, reach = self._worth_evolving(), self.config.reach
        seeds, archive = self.sample[rows], self._unchanged[:0]
        genome = genome_of(seeds.images)
        stepper = Stepper(
            genome, steering, checking, self.mutant, self.forecaster, self._aim, reach
        )

        def born(genes: np.ndarray, origin: np.ndarray) -> Individuals:
            nonlocal archive
            drawn, right, moves = stepper.evaluate(
                genes, origin, rows[origin], seeds.labels[origin]
            )
            usable = right & validity.accepts(torch.from_numpy(drawn.images))
            archive = undominated(archive + drawn[usable])
            merit = drawn.exposure - _RISK_PRICE * drawn.risk - ~usable
            return Individuals(genes, moves, drawn.images, origin, merit)

        parents = born(genome.start, np.arange(len(rows)))
        for _ in range(self.config.generations):
            genes = torch.from_numpy(parents.genes + parents.move)
            children = born(genome.bounded(genes, parents.origin, reach).numpy(), parents.origin)
            # A parent that outlives its child stepped too far.
            parents.move /= 2
            everyone = parents + children
            isolation = _isolation(everyone.images, everyone.merit)
            parents = everyone[nsga.rows(nsga.survivors(everyone.merit, isolation, len(rows)))]
        return self._best_of(self._unchanged + archive)

    def _best_of(self, candidates: Candidates) -> Found:
        config = self.config
        best = best_set(candidates, self.forecaster.residuals, config.inputs, config.original_right)
        seeds = self.sample[best.row]
        return Found(Inputs(torch.from_numpy(best.images), seeds.labels, seeds.rows), best.exposure)

    def _worth_evolving(self) -> np.ndarray:
        """The seeds with the widest gap to expect once their margin is as aimed."""
        seeds = self._unchanged
        excess = seeds.original / seeds.spread - self._aim
        gaps = (seeds.original - seeds.mutant) / seeds.spread - _GAP_PER_MARGIN * excess
        return unlike(gaps, seeds.row, self.forecaster.residuals, self._size)


def _isolation(images: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The distance to the nearest better individual, so that each seed's best stands apart."""
    apart, rank = distances(images, images), np.argsort(np.argsort(merit, kind="stable"))
    return np.where(rank > rank[:, None], apart, apart.max()).min(1)
