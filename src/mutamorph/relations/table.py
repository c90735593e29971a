"""Relations for table rows: of measurement, of one named column, and PRIMA's two rules."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mutamorph.core.dataset import Column
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.data.formats import categories
from mutamorph.data.frames import column_index
from mutamorph.relations.draws import uniform

Names = Sequence[str] | None


def measurement_noise(
    rows: Tensor, seeds: np.ndarray, columns: Sequence[Column], *, size: float, only: Names
) -> Tensor:
    def noisy(old: np.ndarray, reach: float, index: int) -> np.ndarray:
        return old + (2 * uniform(seeds, index, 1)[:, 0] - 1) * reach

    return _measured_again(rows, columns, size, only, noisy)


def rounding(rows: Tensor, columns: Sequence[Column], *, size: float, only: Names) -> Tensor:
    def rounded(old: np.ndarray, reach: float, _index: int) -> np.ndarray:
        new = old.round(-math.floor(math.log10(reach)))
        # A float32 with few digits has many as a float64.
        return np.where(new.astype(np.float32) == old, old, new)

    return _measured_again(rows, columns, size, only, rounded)


def change_column(
    rows: Tensor,
    seeds: np.ndarray,
    columns: Sequence[Column],
    *,
    column: str,
    times: float | None,
    add: float | None,
    set: bool | float | str | None,
) -> Tensor:
    values, index = rows.cpu().numpy().copy(), column_index(columns, column)
    own, old = columns[index], values[:, index]
    if set is not None:
        old[:] = _code(own, set)
    elif (times, add) == (None, None):
        if len(examples := np.array(own.profile.examples, float)) > 1:
            places = np.searchsorted(examples, old).clip(max=len(examples) - 1)
            is_among = examples[places] == old
            drawn = (uniform(seeds, 0, 1)[:, 0] * (len(examples) - is_among)).astype(int)
            old[:] = examples[drawn + (is_among & (drawn >= places))]
    else:
        new = _numbers(own, old) * (1 if times is None else times) + (add or 0)
        old[:] = np.rint(new) + 0 if own.profile.is_integer else new
    return torch.from_numpy(values).to(rows.device)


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


def _measured_again(
    rows: Tensor,
    columns: Sequence[Column],
    size: float,
    only: Names,
    measure: Callable[[np.ndarray, float, int], np.ndarray],
) -> Tensor:
    """Zero, and a value that many rows share, are facts and no measurements, so they stay."""
    values = rows.cpu().numpy().copy()
    chosen = [index for index, column in enumerate(columns) if column.profile.is_measured]
    if only is not None:
        chosen = [column_index(columns, name) for name in only]
    for index in chosen:
        column, profile = columns[index], columns[index].profile
        old = _numbers(column, values[:, index].copy())
        if not profile.spread:
            continue
        new = measure(old, size * profile.spread, index)
        new = new.clip(np.fmin(column.low, old), np.fmax(column.high, old))
        new = np.rint(new) if profile.is_integer else new
        moves = np.sign(new) * old > 0
        if len(common := np.array(profile.common)):
            moves &= common[np.searchsorted(common, old).clip(max=len(common) - 1)] != old
        values[:, index] = np.where(moves, new, old)
    return torch.from_numpy(values).to(rows.device)


def _numbers(column: Column, values: np.ndarray) -> np.ndarray:
    if column.categories is not None:
        raise MutamorphError(
            f"relations: '{column.name}' holds categories, and so can only be `set` or take "
            "another value."
        )
    return values


def _code(column: Column, value: bool | float | str) -> float:
    if column.categories is None:
        if isinstance(value, str):
            raise MutamorphError(f"relations: '{column.name}' holds numbers. Set it to one.")
        return float(value)
    if (code := categories.codes(pd.Series([str(value)]), column.categories)[0]) < 0:
        remedy = suggest(str(value), column.categories)
        raise MutamorphError(f"relations: '{value}' is no value of '{column.name}'. {remedy}")
    return float(code)


def _chosen(seeds: np.ndarray, eligible: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    count = max(1, round(share * len(eligible)))
    order = uniform(seeds, 0, len(eligible)).argsort(1)
    return np.arange(len(seeds))[:, None], eligible[order[:, :count]]
