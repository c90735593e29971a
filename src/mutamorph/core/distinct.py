"""The distinct values among millions of integers."""

import numpy as np


def distinct(values: np.ndarray) -> np.ndarray:
    """Sorted. np.unique hashes integers first, which is many times slower on millions."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
