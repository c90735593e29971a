"""Paired tests between two models, in which the source is the independent unit."""

from typing import Literal, NamedTuple

import numpy as np

Verdict = Literal["better", "worse", "unclear"]


class Difference(NamedTuple):
    mean: float
    """Above 0 if the model does worse than its baseline."""
    p_value: float
    """Two-sided."""

    def verdict(self, level: float) -> Verdict:
        if self.p_value > level:
            return "unclear"
        return "worse" if self.mean > 0 else "better"


def paired_test(differences: np.ndarray) -> Difference:
    """From each source's failures or error under the model, less those under its baseline."""
    from scipy.stats import rankdata, wilcoxon

    changed = differences[differences != 0].astype(np.float64)
    mean = float(differences.mean()) if len(changed) else 0.0
    if len(np.unique(np.abs(changed))) <= 1:
        return Difference(mean, float(sign_test((changed > 0).sum(), (changed < 0).sum())))
    # Many small gains and a few large losses show neither model to be the better.
    agrees = np.sign(changed) @ rankdata(np.abs(changed)) * mean > 0
    return Difference(mean, float(wilcoxon(changed).pvalue) if agrees else 1.0)


def sign_test(worse: np.ndarray, better: np.ndarray) -> np.ndarray:
    """The exact two-sided p-value, for one pair of counts or for arrays of them."""
    from scipy.stats import binom

    return np.minimum(1, 2 * binom.cdf(np.minimum(worse, better), worse + better, 0.5))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Corrected for their number, so that a level bounds the chance of any false alarm."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, corrected)
