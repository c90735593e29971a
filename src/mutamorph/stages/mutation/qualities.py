"""Triviality and redundancy of mutants, from the inputs that each gets wrong."""

from functools import cache

import numpy as np

TRIVIAL = 0.9
_FEWEST_EASIER = 25
"""From here on, the 90% Wilson interval of a share of 1 is narrower than 0.1."""


def kill_probabilities(original_wrong: np.ndarray, mutant_wrong: np.ndarray) -> np.ndarray:
    """Per input, the share of instance pairs in which only the mutant is wrong."""
    pairs = min(len(original_wrong), len(mutant_wrong))
    return (mutant_wrong[:pairs] & ~original_wrong[:pairs]).mean(axis=0, dtype=np.float32)


def redundant(probabilities: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Per mutant (a row), whether another is clearly harder to kill and nowhere clearly easier."""
    kills = np.rint(probabilities * pairs[:, None]).astype(int)
    low, high = np.stack([_wilson(n)[:, row] for n, row in zip(pairs, kills, strict=True)], 1)
    # An input whose intervals all overlap separates no two mutants.
    telling = low.max(axis=0) > high.min(axis=0)
    low, high = low[:, telling], high[:, telling]
    easier = np.array([(own > high).sum(axis=1) for own in low])
    return ((easier >= _FEWEST_EASIER) & (easier.T == 0)).any(axis=1)


@cache
def _wilson(trials: int) -> np.ndarray:
    """The two ends of the 90% interval, for each number of kills."""
    from scipy.stats import binomtest

    ends = [binomtest(k, trials).proportion_ci(0.9, "wilson") for k in range(trials + 1)]
    return np.array(ends, np.float32).T
