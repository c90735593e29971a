"""Triviality and redundancy of mutants, from the inputs that each gets wrong."""

import numpy as np

TRIVIAL = 0.9
_Z_90 = 1.6448536269514722
_WIDEST_HALF_WIDTH = 0.05


def kill_probabilities(original_wrong: np.ndarray, mutant_wrong: np.ndarray) -> np.ndarray:
    """Per input, the share of instance pairs in which only the mutant is wrong."""
    pairs = min(len(original_wrong), len(mutant_wrong))
    return (mutant_wrong[:pairs] & ~original_wrong[:pairs]).mean(axis=0, dtype=np.float32)


def wilson(share: np.ndarray | float, trials: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the 90% Wilson interval."""
    spread = _Z_90 * np.sqrt(trials * share * (1 - share) + _Z_90**2 / 4)
    centre = trials * share + _Z_90**2 / 2
    return (centre - spread) / (trials + _Z_90**2), (centre + spread) / (trials + _Z_90**2)


def redundant(probabilities: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Per mutant (a row), whether another is clearly harder to kill and nowhere clearly easier."""
    low, high = wilson(probabilities, pairs[:, None].astype(np.float32))
    # An input whose intervals all overlap separates no two mutants.
    telling = low.max(axis=0) > high.min(axis=0)
    low, high = low[:, telling], high[:, telling]
    easier = np.array([(own > high).sum(axis=1) for own in low])
    least, most = wilson(1.0, easier)
    return (((most - least) / 2 < _WIDEST_HALF_WIDTH) & (easier.T == 0)).any(axis=1)
