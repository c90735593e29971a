"""95% confidence intervals in which the source, not the pair, is the independent unit."""

import numpy as np
from scipy.special import betaincinv

from mutamorph.report.blocks import Rate

_TAIL = 0.025


def proportion(hits: float, trials: float) -> Rate:
    """Clopper and Pearson's interval."""
    low, rest = (
        betaincinv(k, trials - k + 1, _TAIL) if k > 0 else 0 for k in (hits, trials - hits)
    )
    return Rate(float(hits / trials), float(low), float(1 - rest))


def mean_share(shares: np.ndarray) -> Rate:
    """For the mean of one number from 0 to 1 a source, such as the share of its pairs that fail."""
    shares = np.asarray(shares, np.float64)
    return Rate(float(shares.mean()), _lower_end(shares), 1 - _lower_end(1 - shares))


def mean_difference(differences: np.ndarray) -> Rate:
    """The same for numbers from -1 to 1."""
    rate = mean_share((1 + differences) / 2)
    return Rate(float(np.mean(differences)), 2 * rate.low - 1, 2 * rate.high - 1)


def _lower_end(shares: np.ndarray) -> float:
    """A quantile of the Bayesian bootstrap with one more source at 0, by a matching beta.

    A few sources carry most failures, and a small sample may hold none of them: the extra source
    stands for those. For shares of only 0 and 1 this is Clopper and Pearson's end.
    """
    if (top := shares.max()) == 0:
        return 0.0
    scaled = np.append(shares / top, 0)
    mean, variance = scaled.mean(), scaled.var() / (len(scaled) + 1)
    size = mean * (1 - mean) / variance - 1
    return float(top * betaincinv(mean * size, (1 - mean) * size, _TAIL))
