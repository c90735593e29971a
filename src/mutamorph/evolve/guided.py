"""The default search: gradient steps and NSGA-II, from the most fragile seeds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mutamorph.config.evolve import GuidedConfig
from mutamorph.evolve import nsga
from mutamorph.evolve.found import Found, Seeds
from mutamorph.evolve.genome import Genome, to_bytes
from mutamorph.evolve.panel import Panel
from mutamorph.evolve.population import Rows, distances
from mutamorph.evolve.prospects import Prospects

_FIRST_STEP = 0.3
"""As a share of `reach`."""
_MOMENTUM = 0.3
_VALUES_PER_GRADIENT = 2**22


@dataclass
class Individuals(Rows):
    genes: np.ndarray
    heading: np.ndarray
    images: np.ndarray
    origin: np.ndarray
    promise: np.ndarray
    usable: np.ndarray
    """Every guide of the original gets it right, and it passes the validator."""
    step: np.ndarray


class Guided:
    """One run against one mutant. The shortlist must have passed the validator."""

    def __init__(
        self, shortlist: Seeds, original: Panel, mutant: Panel, config: GuidedConfig, seed: int
    ) -> None:
        self.original, self.mutant, self.config = original, mutant, config
        screened = max(config.inputs, config.population, len(shortlist) // 2)
        self.sample = shortlist[np.random.default_rng(seed).permutation(len(shortlist))[:screened]]
        self.prospects = Prospects(original, mutant, self.sample, config.caution)
        self.promise = self.prospects.as_they_are()
        usable = np.flatnonzero(self.prospects.usable)
        self.best = usable[self.prospects.pick(usable, self.promise[usable], config.inputs)]

    def seeds(self) -> Found:
        """The best starting inputs, as they are."""
        return Found(self.sample[self.best], np.exp(self.promise[self.best]))

    def evolved(
        self, genome_of: Callable[[Tensor], Genome], is_valid: Callable[[Tensor], np.ndarray]
    ) -> Found:
        if not len(self.best):
            return self.seeds()
        others = np.setdiff1d(np.flatnonzero(self.prospects.usable), self.best)
        others = others[np.argsort(-self.prospects.potential()[others], kind="stable")]
        rows = np.r_[self.best, others][: max(self.config.inputs, self.config.population)]
        seeds, size = self.sample[rows], len(rows)
        genome = genome_of(seeds.images)
        # The archive: each seed's most promising descendant, or the seed itself.
        images, promise = seeds.images.numpy().copy(), self.promise[rows]

        def born(genes: np.ndarray, origin: np.ndarray, step: np.ndarray) -> Individuals:
            drawn, scores, right, heading = self._evaluate(genome, genes, origin, rows[origin])
            usable = right & is_valid(torch.from_numpy(drawn))
            return Individuals(genes, heading, drawn, origin, scores, usable, step)

        parents = born(genome.start, np.arange(size), np.full(size, _FIRST_STEP, np.float32))
        for _ in range(self.config.generations):
            moves = np.einsum("i,i...->i...", parents.step * self.config.reach, parents.heading)
            genes = torch.from_numpy(parents.genes + moves)
            genes = genome.bounded(genes, parents.origin, self.config.reach)
            children = born(genes.numpy(), parents.origin, parents.step.copy())
            children.heading += _MOMENTUM * (parents.heading - children.heading)
            for row in np.flatnonzero(children.usable):
                if children.promise[row] > promise[seed := children.origin[row]]:
                    images[seed], promise[seed] = children.images[row], children.promise[row]
            # A parent that outlives its child stepped too far.
            parents.step /= 2
            everyone = parents + children
            merit = np.where(everyone.usable, everyone.promise, everyone.promise - 1)
            standings = nsga.survivors(merit, _isolation(everyone.images, merit), size)
            parents = everyone[nsga.rows(standings)]
        kept = self.prospects.pick(rows, promise, self.config.inputs)
        evolved = Seeds(torch.from_numpy(images), seeds.labels, seeds.rows)
        return Found(evolved[kept], np.exp(promise[kept]))

    @torch.enable_grad()
    def _evaluate(
        self, genome: Genome, genes: np.ndarray, origin: np.ndarray, rows: np.ndarray
    ) -> list[np.ndarray]:
        """The pixels, their promise, whether the original is right, and the way uphill."""
        panels = self.original, self.mutant
        values = self.sample.images[0].numel() * sum(len(panel.models) for panel in panels)
        parts = []
        for part in torch.arange(len(genes)).split(max(1, _VALUES_PER_GRADIENT // values)):
            chosen = part.numpy()
            leaves = torch.from_numpy(genes[chosen]).requires_grad_()
            smooth = genome.draw(leaves, origin[chosen])
            pixels = to_bytes(smooth)
            # The networks see the 8-bit image that is kept, and its gradient passes the rounding.
            seen = pixels / 255 + (smooth - smooth.detach())
            right, wrong = (p.margins(seen, self.sample.labels[rows[chosen]]) for p in panels)
            promise = self.prospects.of_variants(rows[chosen], right, wrong)
            gradient = torch.autograd.grad(promise.sum(), leaves)[0].nan_to_num(0, 0, 0)
            heading = genome.direction(gradient, origin[chosen])
            parts.append((pixels, promise.detach(), (right >= 0).all(0), heading))
        return [torch.cat(column).numpy() for column in zip(*parts, strict=True)]


def _isolation(images: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The distance to the nearest better individual, so that each seed's best stands apart."""
    apart, rank = distances(images, images), np.argsort(np.argsort(merit, kind="stable"))
    return np.where(rank > rank[:, None], apart, apart.max()).min(1)
