"""The guided search's variation: gradient steps through the networks and the warp."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.forecast import without_fit
from mutamorph.stages.evolve.found import Inputs
from mutamorph.stages.evolve.warps import Warps
from mutamorph.validity.validity import Validity

_KNOTS = 10
_GUIDES_PER_STEP = 10
_STEPS_PER_CHECK = 4
_FIRST_STEP = 0.3
"""Of the reach. Steps shrink evenly to nothing."""
_USUAL_SPREAD_WEIGHT = 2
"""An input's own spread is mixed with the usual one, which counts as this many guides."""
_VALUES_PER_GRADIENT = 2**22


@dataclass(frozen=True)
class Panel:
    """The guides of one side."""

    guides: Ensemble
    usual_spread: float
    checking: int = 0
    """The first so many give no gradient, and so show what the steps do to new instances."""

    def steering(self, rng: np.random.Generator) -> np.ndarray:
        """Other guides at each step, which is cheaper than all and fits none of them closely."""
        return rng.permutation(np.arange(self.checking, len(self.guides.models)))[:_GUIDES_PER_STEP]

    def margins(self, guides: np.ndarray, images: Tensor, labels: Tensor) -> Tensor:
        some = Ensemble([self.guides.models[index] for index in guides], self.guides.task)
        margins = some.margins(images, labels)
        self.guides.passes += some.passes
        return margins

    def standing(self, margins: Tensor) -> Tensor:
        """The mean margin in standard deviations, so that merely smaller scores make no gap."""
        own = (margins - margins.mean(0)).square().sum(0)
        squares = own + _USUAL_SPREAD_WEIGHT * self.usual_spread**2
        return margins.mean(0) / (squares / (len(margins) - 1 + _USUAL_SPREAD_WEIGHT)).sqrt()


@dataclass(frozen=True)
class Climb:
    """Lowers the mutant's standing, and holds that of new fault-free instances at `aim`."""

    original: Panel
    mutant: Panel
    validity: Validity
    aim: float
    reach: float
    steps: int

    @torch.enable_grad()
    def from_seeds(self, seeds: Inputs, known: np.ndarray, rng: np.random.Generator) -> Tensor:
        """A follow-up of each seed. `known` are the fault-free guides' margins on the seeds."""
        genome, images, aim = Warps(seeds.images, _KNOTS), seeds.images, self.aim
        genes, rows = torch.tensor(genome.start, requires_grad=True), np.arange(len(seeds))
        optimizer = torch.optim.Adam([genes], betas=(0.5, 0.9))
        size = max(1, _VALUES_PER_GRADIENT // (2 * _GUIDES_PER_STEP * images[0].numel()))
        for step in range(self.steps):
            if step and step % _STEPS_PER_CHECK == 0:
                aim = self.aim + self._flattery(images, seeds.labels, known)
            guides = self.original.steering(rng), self.mutant.steering(rng)
            genes.grad = torch.zeros_like(genes)
            for part in np.split(rows, range(size, len(rows), size)):
                loss = self._loss(genome.draw(genes[part], part), seeds.labels[part], guides, aim)
                genes.grad += torch.autograd.grad(loss, genes)[0].nan_to_num(0, 0, 0)
            before = genes.detach().clone()
            optimizer.param_groups[0]["lr"] = _FIRST_STEP * self.reach * (1 - step / self.steps)
            optimizer.step()
            moved = genome.pixels(genes.data.clamp_(-self.reach, self.reach).numpy(), rows)
            rejected = torch.from_numpy(~self.validity.accepts(moved))
            genes.data[rejected], moved[rejected] = before[rejected], images[rejected]
            images = moved
        return images

    def _loss(
        self, images: Tensor, labels: Tensor, guides: tuple[np.ndarray, np.ndarray], aim: float
    ) -> Tensor:
        right, wrong = (
            panel.standing(panel.margins(own, images, labels))
            for panel, own in zip((self.original, self.mutant), guides, strict=True)
        )
        miss = functional.huber_loss(right, torch.full_like(right, aim), reduction="sum", delta=2)
        return miss + (wrong - right).sum()

    def _flattery(self, images: Tensor, labels: Tensor, known: np.ndarray) -> float:
        """How much safer the inputs look to the guides that they were fitted to."""
        panel = self.original
        seen = panel.guides.margins(images, labels)
        expected = torch.from_numpy(without_fit(seen.numpy(), known, panel.checking))
        return float((panel.standing(seen[panel.checking :]) - panel.standing(expected)).mean())
