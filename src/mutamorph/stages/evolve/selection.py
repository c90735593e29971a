"""Which candidates become tests: the most exposing set that fault-free models get right enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mutamorph.stages.evolve.forecast import Forecast

_TWIN_COST = 0.5
"""Twins, such as adjacent video frames, fail together. A share of the best candidates' worth."""
_TWIN_LIKENESS = 0.9
_RISK_PRICES = 0.1, 100.0
_HALVINGS = 8
_ENOUGH_EXPOSURE = 0.25
"""A set stops growing once its summed exposure is this share of the most inputs allowed."""


@dataclass
class Candidates(Forecast):
    images: np.ndarray
    row: np.ndarray
    """The seed's place in the screened sample."""

    @classmethod
    def of(cls, forecast: Forecast, images: np.ndarray, row: np.ndarray) -> Self:
        return cls(forecast.original, forecast.mutant, forecast.spread, images, row)


def best_set(candidates: Candidates, residuals: np.ndarray, count: int, right: float) -> Candidates:
    """At most `count`. Bisects for the lowest price of risk at which they are `right` enough."""
    risk, exposure = candidates.risk, candidates.exposure

    def at(price: float) -> np.ndarray:
        picked = unlike(exposure - price * risk, candidates.row, residuals, count)
        is_short = np.maximum.accumulate(exposure[picked].cumsum()) < _ENOUGH_EXPOSURE * count
        return picked[: is_short.sum() + 1]

    low, high = _RISK_PRICES
    for _ in range(_HALVINGS):
        price = np.sqrt(low * high)
        low, high = (price, high) if risk[at(price)].mean() > 1 - right else (low, price)
    return candidates[at(high)]


def unlike(worth: np.ndarray, rows: np.ndarray, residuals: np.ndarray, count: int) -> np.ndarray:
    """Positions of the worthiest candidates, one a seed. `rows` index the seeds' residuals."""
    left, picked = worth.astype(float), []
    twin_cost = _TWIN_COST * abs(np.sort(worth)[-count:].mean())
    for _ in range(min(count, len(np.unique(rows)))):
        picked.append(best := int(left.argmax()))
        left -= twin_cost * (residuals @ residuals[rows[best]] > _TWIN_LIKENESS)[rows]
        left[rows == rows[best]] = -np.inf
    return np.array(picked, int)
