"""The default search: gradient steps that widen the gap between the original and a mutant."""

import math

import numpy as np
import torch
from scipy.special import ndtri

from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.forecast import Forecaster, without_fit
from mutamorph.stages.evolve.found import Found, Inputs
from mutamorph.stages.evolve.selection import Candidates, best_set, unlike
from mutamorph.stages.evolve.settings import GuidedConfig
from mutamorph.stages.evolve.steps import Climb, Panel
from mutamorph.validity.validity import Validity

_SCREENED = 0.8
"""Of the shortlist, so that runs differ."""
_HEADROOM = 0.25
"""Steps aim this many standard deviations above the margin that `original_right` asks for."""
_GAP_PER_MARGIN = 0.3
"""A seed's gap shrinks as it moves to the boundary, and grows as it moves away."""
_CHECKING = 0.25
"""The share of the fault-free guides that give no gradient, and so stand for new instances."""
_ENOUGH_CHECKING = 10
"""Fewer miss some of what the steps do, so the spread counts as wider: 1.8 times for one."""
_REGRESSION_REACH = 0.5


class Guided:
    """One run against one mutant. `known` are the fault-free guides' margins on the shortlist."""

    def __init__(
        self,
        shortlist: Inputs,
        known: np.ndarray,
        fault_free: Ensemble,
        mutant: Ensemble,
        config: GuidedConfig,
        seed: int,
    ) -> None:
        self.fault_free, self.mutant, self.config = fault_free, mutant, config
        self._size, self._rng = max(config.inputs, config.population), np.random.default_rng(seed)
        rows = self._rng.permutation(len(shortlist))
        rows = rows[: max(self._size, round(_SCREENED * len(rows)))]
        self.sample, self._known = shortlist[rows], known[:, rows]
        faulty = mutant.margins(self.sample.images, self.sample.labels).numpy()
        self.forecaster = Forecaster(self._known, faulty)
        self._unchanged = Candidates.of(
            self.forecaster.forecast, self.sample.images.numpy(), np.arange(len(rows))
        )
        self._aim = float(ndtri(config.original_right)) + _HEADROOM

    def seeds(self) -> Found:
        """The best starting inputs, as they are."""
        return self._best_of(self._unchanged)

    def evolved(self, validity: Validity) -> Found:
        rows, units = self._worth_evolving(), self.forecaster.units
        seeds, known = self.sample[rows], self._known[:, rows]
        # One guide alone has to steer.
        checking = min(math.ceil(_CHECKING * len(known)), len(known) - 1)
        panels = Panel(self.fault_free, units[0], checking), Panel(self.mutant, units[1])
        reach = self.config.reach or (1 if self.mutant.task.has_classes else _REGRESSION_REACH)
        doubt = max(1, _ENOUGH_CHECKING / max(1, checking)) ** 0.25
        climb = Climb(*panels, validity, self._aim * doubt, reach, self.config.generations)
        images = climb.from_seeds(seeds, known, self._rng)
        right, wrong = (
            side.margins(images, seeds.labels).numpy() for side in (self.fault_free, self.mutant)
        )
        forecast = Forecaster(without_fit(right, known, checking), wrong).forecast
        forecast.spread *= doubt
        return self._best_of(self._unchanged + Candidates.of(forecast, images.numpy(), rows))

    def _best_of(self, candidates: Candidates) -> Found:
        config = self.config
        best = best_set(candidates, self.forecaster.residuals, config.inputs, config.original_right)
        seeds = self.sample[best.row]
        return Found(Inputs(torch.from_numpy(best.images), seeds.labels, seeds.rows), best.exposure)

    def _worth_evolving(self) -> np.ndarray:
        """The seeds with the widest gap to expect once their margin is as aimed."""
        seeds = self._unchanged
        detour = np.abs(seeds.original / seeds.spread - self._aim)
        gaps = (seeds.original - seeds.mutant) / seeds.spread - _GAP_PER_MARGIN * detour
        return unlike(gaps, seeds.row, self.forecaster.residuals, self._size)
