"""PRIMA's rules for table rows. Each changes a share of the columns that it applies to."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Column


def discrete_replace(
    rows: Tensor, seeds: np.ndarray, columns: Sequence[Column], *, share: float
) -> Tensor:
    sizes = np.array([len(column.categories or ()) for column in columns])
    values = rows.cpu().numpy().copy()
    at = _chosen(seeds, np.flatnonzero(sizes > 1), share)
    known = values[at] >= 0
    drawn = np.floor(_uniform(seeds, 1, at[1].shape[1]) * (sizes[at[1]] - known))
    values[at] = drawn + (known & (drawn >= values[at]))
    return torch.from_numpy(values).to(rows.device)


def continuous_modify(
    rows: Tensor, seeds: np.ndarray, columns: Sequence[Column], *, share: float
) -> Tensor:
    std, low, high = np.array([(column.std, column.low, column.high) for column in columns]).T
    values = rows.cpu().numpy().copy()
    at = _chosen(seeds, np.flatnonzero(std > 0), share)
    old, which = values[at], at[1]
    normal = torch.special.ndtri(torch.from_numpy(_uniform(seeds, 1, which.shape[1]))).numpy()
    # A value that is already outside the training range must not jump into it.
    bounds = np.fmin(low[which], old), np.fmax(high[which], old)
    values[at] = np.clip(old + 0.1 * std[which] * normal, *bounds)
    return torch.from_numpy(values).to(rows.device)


def _chosen(seeds: np.ndarray, eligible: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    count = max(1, round(share * len(eligible)))
    order = _uniform(seeds, 0, len(eligible)).argsort(1)
    return np.arange(len(seeds))[:, None], eligible[order[:, :count]]


def _uniform(seeds: np.ndarray, stream: int, count: int) -> np.ndarray:
    """SplitMix64 for all rows at once: a generator for each would cost more than the model."""
    steps = np.arange(1, count + 1, dtype=np.uint64) + np.uint64(stream << 32)
    state = seeds.astype(np.uint64)[:, None] + steps * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state >> np.uint64(12)) + 0.5) / 2**52
