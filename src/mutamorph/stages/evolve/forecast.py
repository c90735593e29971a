"""How likely an input is to tell new instances of a mutant from new fault-free ones.

A new instance's margin is taken as normal. Margins are counted in standard deviations between
instances, so that a mutant whose scores are merely smaller shows no gap.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from mutamorph.stages.evolve.population import Rows

_HARSHNESS = 0.5
"""Inputs are chosen for a fault this harsh: a range's K rests on values milder than its target."""
_LEAST_RELIABILITY = 0.1
_LEAST_VARIANCE = 0.01


@dataclass
class Forecast(Rows):
    """The margins to expect of instances that no search has seen."""

    original: np.ndarray
    mutant: np.ndarray
    spread: np.ndarray

    @property
    def risk(self) -> np.ndarray:
        """The chance that a fault-free instance is wrong."""
        return ndtr(-self.original / self.spread)

    @property
    def exposure(self) -> np.ndarray:
        """How much likelier a faulty instance is to be wrong."""
        faulty = self.original + _HARSHNESS * (self.mutant - self.original)
        return ndtr(-faulty / self.spread) - self.risk


class Forecaster:
    """From the guides' margins on some inputs, each of the shape (instances, inputs)."""

    def __init__(self, original: np.ndarray, mutant: np.ndarray) -> None:
        unit = _usual_spread(original, default=float(original.std()) / 2 or 1.0)
        self.units = unit, max(_usual_spread(mutant, default=unit), unit / 10)
        original, mutant = original / unit, mutant / self.units[1]
        residuals = np.r_[original - original.mean(0), mutant - mutant.mean(0)]
        variances = _shrunk_variances(residuals, freedom=len(residuals) - 2)
        spread = np.sqrt(variances * (1 + 1 / len(original)))
        self.forecast = Forecast(*_shrunk_means(original, mutant), spread)
        self.residuals = (residuals / (np.linalg.norm(residuals, axis=0) + 1e-9)).T
        """A unit vector for each input. Those that the same instances fail point the same way."""


def without_fit(margins: np.ndarray, at_seeds: np.ndarray, checking: int) -> np.ndarray:
    """Fault-free guides' margins on changed inputs, as if no step had been fitted to any of them.

    The first `checking` gave no gradient. The others lose the lead and the agreement that they
    have gained over those since the seeds, which cancels what sets a guide apart on any input.
    """
    if not checking:
        return margins
    held, fitted = margins[:checking], margins[checking:]
    change = margins - at_seeds
    lead = change[checking:].mean() - change[:checking].mean()
    widening = max(1, _spread_ratio(margins, checking) / _spread_ratio(at_seeds, checking))
    return np.r_[held, fitted.mean(0) - lead + widening * (fitted - fitted.mean(0))]


def _spread_ratio(margins: np.ndarray, checking: int) -> float:
    """Of the checking guides to the others. It is 1 unless both differ among themselves."""
    held, fitted = (_usual_spread(part, default=0) for part in np.split(margins, [checking]))
    return held / fitted if held and fitted else 1


def _usual_spread(margins: np.ndarray, default: float) -> float:
    """Between instances. One alone shows none."""
    spread = np.sqrt(margins.var(0, ddof=1).mean()) if len(margins) > 1 else 0
    return float(spread or default)


def _shrunk_variances(residuals: np.ndarray, freedom: int) -> np.ndarray:
    """Pulled to their mean of 1, as far as sampling explains how they differ between seeds."""
    if freedom < 1:
        return np.ones(residuals.shape[1])
    variances = np.square(residuals).sum(0) / freedom
    noise = 2 / (freedom + 2) * np.square(variances).mean()
    reliability = _reliability(variances, noise)
    # As in Student's t, a variance that rests on few instances counts as a little larger.
    widened = (1 + (variances - 1) * reliability) * (1 + 2 * reliability / freedom)
    return np.maximum(widened, _LEAST_VARIANCE)


def _shrunk_means(original: np.ndarray, mutant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The widest gaps of a large sample are partly luck: both means move to their trend line."""
    right, wrong = original.mean(0), mutant.mean(0)
    noise = 1 / len(original), 1 / len(mutant)
    true_variance = max(right.var() - noise[0], 1e-9)
    slope = np.clip(np.mean((right - right.mean()) * wrong) / true_variance, 0, 2)
    off_trend = wrong - wrong.mean() - slope * (right - right.mean())
    by_chance = slope**2 * noise[0] + noise[1]
    luck = off_trend * (1 - _reliability(off_trend, by_chance)) / by_chance
    return right + slope * noise[0] * luck, wrong - noise[1] * luck


def _reliability(values: np.ndarray, noise: float) -> float:
    """The share of the values' variance that is real."""
    return float(np.clip(1 - noise / (values.var() + 1e-9), _LEAST_RELIABILITY, 1))
