"""How good an order is. A gain is 1 for a wrong prediction, or a graded error."""

import numpy as np

from mutamorph.core.tasks.base import Task

CUTOFFS = (100, 200, 300, 500, 1000)
MEASURES = (*(f"rauc_{first}" for first in CUTOFFS), "rauc_all", "apfd")


def order_by(scores: np.ndarray) -> np.ndarray:
    """Positions from the highest score to the lowest; ties keep the order of the inputs."""
    return np.argsort(-np.asarray(scores, dtype=float), kind="stable")


def rauc(gains: np.ndarray, first: int | None = None) -> float:
    """The area under the gains-found curve, as a share of the best order's. NaN without errors."""
    return _area(gains, first) / _best_area(gains, first)


def apfd(wrong: np.ndarray) -> float:
    """The average percentage of faults detected, from 0 to 1. NaN without errors."""
    ranks = np.flatnonzero(wrong) + 1
    return float(1 - (ranks.mean() - 0.5) / len(wrong)) if len(ranks) else np.nan


def quality(scores: np.ndarray, gains: np.ndarray, task: Task) -> dict[str, float]:
    ranked = np.asarray(gains)[order_by(scores)]
    areas = [rauc(ranked, first) for first in (*CUTOFFS, None)]
    return dict(zip(MEASURES, [*areas, np.nan if task.graded_error else apfd(ranked)], strict=True))


def random_quality(gains: np.ndarray, task: Task) -> dict[str, float]:
    """The mean over all orders, so that the baseline does not rest on one lucky draw."""
    even = np.full(len(gains), np.mean(gains))
    areas = [_area(even, first) / _best_area(gains, first) for first in (*CUTOFFS, None)]
    is_defined = not task.graded_error and np.any(gains)
    return dict(zip(MEASURES, [*areas, 0.5 if is_defined else np.nan], strict=True))


def _area(gains: np.ndarray, first: int | None) -> float:
    return float(np.cumsum(gains[:first], dtype=float).sum())


def _best_area(gains: np.ndarray, first: int | None) -> float:
    return _area(np.sort(gains)[::-1], first) or np.nan
