"""95% confidence intervals in which the source, not the pair, is the independent unit."""

import numpy as np
from scipy.special import betaincinv

from mutamorph.report.blocks import Rate

_TAIL = 0.025


def proportion(hits: float, trials: float) -> Rate:
    """Clopper and Pearson's interval."""
    return _rate(hits, hits, trials)


def mean_share(shares: np.ndarray) -> Rate:
    """For the mean of one number from 0 to 1 a source, such as the share of its pairs that fail."""
    shares = np.asarray(shares, np.float64)
    return _rate(shares.sum(), shares @ shares, len(shares))


def mean_difference(differences: np.ndarray) -> Rate:
    """The same for numbers from -1 to 1."""
    rate = mean_share((1 + differences) / 2)
    return Rate(float(np.mean(differences)), 2 * rate.low - 1, 2 * rate.high - 1)


def _rate(total: float, squares: float, count: float) -> Rate:
    """Each end is a quantile of the Bayesian bootstrap with one more source, at 0 or at 1.

    A few sources carry most failures, so a small sample may hold none of them; the extra source
    stands for those. For shares of only 0 and 1 the beta distribution below is exact.
    """

    def end(extra: int, quantile: float) -> float:
        mean = (total + extra) / (count + 1)
        variance = ((squares + extra) / (count + 1) - mean**2) / (count + 2)
        if variance <= 0:
            return mean
        size = mean * (1 - mean) / variance - 1
        return float(betaincinv(mean * size, (1 - mean) * size, quantile))

    return Rate(float(total / count), end(0, _TAIL), end(1, 1 - _TAIL))
