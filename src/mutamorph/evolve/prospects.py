"""How likely an input is to tell new instances of a mutant from new originals.

A new instance's margin is taken as normal, with the guides' mean and spread. Five guides are few,
so the gap between the two means is believed only in part, and a gap that a search widened less.
"""

import numpy as np
import torch
from torch import Tensor
from torch.special import log_ndtr

from mutamorph.evolve.found import Seeds
from mutamorph.evolve.panel import Panel

_TRANSFER = 0.5
"""The share of a gap won against the guides that other instances show, if the guides agree."""
_DRIFT = 6.0
"""How much the guides' disagreement about a change counts as added variance."""
_CHANGE_COST = 0.2
"""A real input also exposes milder faults than the target, so a change must earn its place."""
_SHIFTS = torch.linspace(-3, 3, 13)[:, None]
_SHIFT_COST = 0.5
_LIKENESS_COST = 0.1


class Prospects:
    """`rows` always index the sample."""

    @torch.no_grad()
    def __init__(self, original: Panel, mutant: Panel, sample: Seeds, caution: float) -> None:
        self._caution = caution
        right, wrong = (p.margins(sample.images, sample.labels) for p in (original, mutant))
        self.usable = (right >= 0).all(0).numpy()
        self._margins = torch.cat([right, wrong])
        variances = [_variances(margins) for margins in (right, wrong)]
        self._usual = variances[0].mean()
        self._spreads = torch.stack([((own + own.mean()) / 2).sqrt() for own in variances])
        self._level, self._gap = _level_and_gap(right, wrong)
        noise = variances[0].mean() / len(right) + variances[1].mean() / len(wrong)
        reliability = (1 - noise / self._gap.var(correction=0)).clamp(0.05, 1)
        self._transfer = _TRANSFER * reliability
        self._credible = self._gap.mean().lerp(self._gap, reliability)
        quirks = torch.cat([right - right.mean(0), wrong - wrong.mean(0)])
        self._quirks = torch.nn.functional.normalize(quirks, dim=0).T.numpy()

    def as_they_are(self) -> np.ndarray:
        return self._promise(self._level, self._credible, self._spreads).numpy()

    def potential(self) -> np.ndarray:
        """The promise after a move to a better distance from the boundary, less its cost."""
        moved = self._level + _SHIFTS * self._usual.sqrt()
        promise = self._promise(moved, self._credible, self._spreads) - _SHIFT_COST * _SHIFTS.abs()
        return promise.amax(0).numpy()

    def of_variants(self, rows: np.ndarray, right: Tensor, wrong: Tensor) -> Tensor:
        """From the original's and the mutant's margins on inputs that descend from `rows`."""
        level, gap = _level_and_gap(right, wrong)
        drift = (torch.cat([right, wrong]) - self._margins[:, rows]).var(0) / self._usual
        gap = self._credible[rows] + self._transfer * (gap - self._gap[rows])
        spreads = self._spreads[:, rows] * (1 + _DRIFT * drift).sqrt()
        return self._promise(level, gap, spreads) - _CHANGE_COST

    def pick(self, rows: np.ndarray, promise: np.ndarray, count: int) -> np.ndarray:
        """Positions of the best rows. Inputs that the same instances fail add less together."""
        left, quirks, picked = promise.astype(float), self._quirks[rows], []
        for _ in range(min(count, len(rows))):
            picked.append(best := int(left.argmax()))
            left -= _LIKENESS_COST * quirks @ quirks[best]
            left[best] = -np.inf
        return np.array(picked, int)

    def _promise(self, level: Tensor, gap: Tensor, spreads: Tensor) -> Tensor:
        """The log of the chance that a new original is right and a new mutant instance wrong."""
        right = (level + gap / 2) / spreads[0] - self._caution
        wrong = (gap / 2 - level) / spreads[1]
        return log_ndtr(right.clamp_min(-1e3)) + log_ndtr(wrong.clamp_min(-1e3))


def _variances(margins: Tensor) -> Tensor:
    """Between instances. One alone shows none, so the variance between inputs stands in."""
    if len(margins) == 1:
        return margins.var(correction=0).expand(margins.shape[1]) / 4 + 1e-8
    return margins.var(0) + 1e-8


def _level_and_gap(right: Tensor, wrong: Tensor) -> tuple[Tensor, Tensor]:
    return (right.mean(0) + wrong.mean(0)) / 2, right.mean(0) - wrong.mean(0)
