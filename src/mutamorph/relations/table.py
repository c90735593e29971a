"""PRIMA's rules for table rows. Each changes a share of the columns that it applies to."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Column
from mutamorph.relations.draws import uniform


def discrete_replace(
    rows: Tensor, seeds: np.ndarray, columns: Sequence[Column], *, share: float
) -> Tensor:
    sizes = np.array([len(column.categories or ()) for column in columns])
    values = rows.cpu().numpy().copy()
    at = _chosen(seeds, np.flatnonzero(sizes > 1), share)
    known = values[at] >= 0
    drawn = np.floor(uniform(seeds, 1, at[1].shape[1]) * (sizes[at[1]] - known))
    values[at] = drawn + (known & (drawn >= values[at]))
    return torch.from_numpy(values).to(rows.device)


def continuous_modify(
    rows: Tensor, seeds: np.ndarray, columns: Sequence[Column], *, share: float
) -> Tensor:
    std, low, high = np.array([(column.std, column.low, column.high) for column in columns]).T
    values = rows.cpu().numpy().copy()
    at = _chosen(seeds, np.flatnonzero(std > 0), share)
    old, which = values[at], at[1]
    normal = torch.special.ndtri(torch.from_numpy(uniform(seeds, 1, which.shape[1]))).numpy()
    # A value that is already outside the training range must not jump into it.
    bounds = np.fmin(low[which], old), np.fmax(high[which], old)
    values[at] = np.clip(old + 0.1 * std[which] * normal, *bounds)
    return torch.from_numpy(values).to(rows.device)


def _chosen(seeds: np.ndarray, eligible: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    count = max(1, round(share * len(eligible)))
    order = uniform(seeds, 0, len(eligible)).argsort(1)
    return np.arange(len(seeds))[:, None], eligible[order[:, :count]]
