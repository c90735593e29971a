"""95% confidence intervals in which the source, not the pair, is the independent unit."""

from dataclasses import dataclass

import numpy as np

_TAIL = 0.025


@dataclass
class Rate:
    """A share from 0 to 1, with its confidence interval."""

    value: float
    low: float
    high: float


def proportion(hits: float, trials: float) -> Rate:
    """Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    if not trials:
        return Rate(0.0, 0.0, 1.0)
    low, rest = (
        betaincinv(k, trials - k + 1, _TAIL) if k > 0 else 0 for k in (hits, trials - hits)
    )
    return Rate(float(hits / trials), float(low), float(1 - rest))


def upper_bound(hits: int, trials: int) -> float:
    """One-sided, so that the true share lies above it in at most 5% of samples."""
    from scipy.special import betaincinv

    return float(betaincinv(hits + 1, trials - hits, 1 - 2 * _TAIL)) if hits < trials else 1.0


def pooled_share(hits: np.ndarray, trials: np.ndarray) -> Rate:
    """All hits over all trials, from a count of each for every source."""
    tried = np.asarray(trials) > 0
    if not tried.any():
        return Rate(0.0, 0.0, 1.0)
    return mean_share(
        np.asarray(hits)[tried] / np.asarray(trials)[tried], np.asarray(trials)[tried]
    )


def mean_share(shares: np.ndarray, weights: np.ndarray | None = None) -> Rate:
    """For the mean of one number from 0 to 1 a source, such as the share of its pairs that fail."""
    shares = np.asarray(shares, np.float64)
    weights = np.ones(len(shares)) if weights is None else weights / weights.mean()
    low, rest = _lower_end(shares, weights), _lower_end(1 - shares, weights)
    return Rate(float(np.average(shares, weights=weights)), low, 1 - rest)


def _lower_end(shares: np.ndarray, weights: np.ndarray) -> float:
    """A quantile of the Bayesian bootstrap with one more source at 0, by a matching beta.

    A few sources carry most failures, and a small sample may hold none of them: the extra source
    stands for those. For shares of only 0 and 1 this is Clopper and Pearson's end.
    """
    from scipy.special import betaincinv

    if (top := shares.max()) == 0:
        return 0.0
    scaled, weights = np.append(shares / top, 0), np.append(weights, 1)
    mean = np.average(scaled, weights=weights)
    variance = np.square(weights * (scaled - mean)).mean() / (len(scaled) + 1)
    size = mean * (1 - mean) / variance - 1
    return float(top * betaincinv(mean * size, (1 - mean) * size, _TAIL))
