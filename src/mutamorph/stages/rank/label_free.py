"""The score that needs no labelled mistakes: how little all opinions back the prediction.

The opinions are the model's own, its mean over slight changes, and the neighbours' in each space.
For boxes and masks they are the scores' uncertainty and the answer's change under other views.
"""

import numpy as np
import pandas as pd
from scipy.special import logit

from mutamorph.core.tasks.base import Task
from mutamorph.stages.rank.columns import CHANGE, MEAN_UNCERTAINTY

_OWN = "uncertainty.support"
_OTHERS = ("relations.all.support", "source.support")
_ERRORS = (MEAN_UNCERTAINTY, CHANGE)
_NEIGHBOURS = ".fit_support"
# No opinion but the model's own counts as surer than this.
_LEAST_DOUBT = 0.05
# The mean margins with which a space's neighbours must back the model to count at all, and fully.
_TRUSTED = (0.15, 0.4)


def weigh_opinions(table: pd.DataFrame, names: list[str], task: Task) -> dict[str, float]:
    """Neighbours that agree with the model no more than chance would, as photos' pixels, fade."""
    weights = {name: 1.0 for name in names if name in (_OWN, *_OTHERS, *_ERRORS)}
    for name in names:
        if name.endswith(_NEIGHBOURS):
            margin = table[_margin(name)].mean()
            weights[name] = np.interp(margin, _TRUSTED, (0.01, 1)) if task.has_classes else 1.0
    return weights or {name: 1.0 for name in names if name.endswith("mean_distance")}


def label_free_score(table: pd.DataFrame, weights: dict[str, float], task: Task) -> np.ndarray:
    """Log-odds of a mistake, or a stand-in for a graded error."""
    total = np.zeros(len(table))
    for name, weight in weights.items():
        total += weight * _against(table, name, task)
    return total / (sum(weights.values()) or 1) * (1 if task.graded_error else 2)


def log_odds(chance: np.ndarray) -> np.ndarray:
    return logit(np.clip(np.asarray(chance, float), 1e-7, 1 - 1e-7))


def _against(table: pd.DataFrame, name: str, task: Task) -> np.ndarray:
    values = table[name].to_numpy(float)
    if name in _ERRORS:
        return values
    if name.endswith("mean_distance"):
        return log_odds(values) if task.has_classes else values
    if not task.has_classes:
        return -values
    if not task.is_exclusive and _margin(name) in table:
        # One wrong label makes a mistake, so the least supported one decides.
        values = (table[_margin(name)].to_numpy(float) + 1) / 2
    least = 0 if name == _OWN else _LEAST_DOUBT
    return log_odds(least + (1 - 2 * least) * (1 - values.clip(0, 1)))


def _margin(name: str) -> str:
    return name.removesuffix("support") + "margin"
