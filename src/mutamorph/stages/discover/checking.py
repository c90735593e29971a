"""Tests a relation on points. Generated test files hold a copy: import NumPy only."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Evaluate = Callable[[np.ndarray], np.ndarray]
GUARD_POINTS = 5000
"""The points on which generated tests check a relation, besides the special ones."""
_STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53]) % 1


class Numerics(NamedTuple):
    domain: Sequence[Sequence[float]]
    integers: Sequence[int]
    floor: Sequence[float]
    """For each output, the size below which its error stops shrinking."""
    precision: float
    """The relative spacing of the program's numbers."""
    blur: Sequence[float]
    """For each element, the change that the program's own rounding amounts to."""


class Law(NamedTuple):
    """Where every premise is at least 0, the sum of `terms` compares to 0 as `sense` says."""

    sources: int
    runs: Callable[..., Sequence[Sequence[Any]]]
    terms: Callable[..., Sequence[Any]]
    sense: str
    premises: Callable[..., Sequence[Any]]
    tolerance: float


def spread_points(box: Any, integers: Sequence[int], count: int, shift: Any = 0.5) -> np.ndarray:
    """Points that fill a box evenly and never repeat a pattern."""
    low, high = np.array(box, dtype=float).T
    shares = (shift + np.arange(1, count + 1)[:, None] * _STRIDES[: len(low)]) % 1
    whole = np.isin(np.arange(len(low)), integers)
    points = low + shares * (high - low + whole)
    return np.where(whole, np.floor(points), points)


def special_points(box: Any, integers: Sequence[int], count: int = 2000) -> np.ndarray:
    """Edges, integers, halves and quarters, where random points never land."""
    axes = []
    for index, (low, high) in enumerate(box):
        near = np.round(np.clip(0, low, high))
        spaced = np.round(np.linspace(low, high, count // 2 + 1) * 2) / 2
        inset = (high - low) * 2.0 ** -np.array([1, 2, 3, 6, 9, 12, 15])
        steps = np.concatenate([np.arange(-8, 9) / 4, np.arange(-count // 4, count // 4) / 2])
        values = np.concatenate([[low, high], low + inset, high - inset, near + steps, spaced])
        values = np.unique(np.round(values) if index in integers else values) + 0.0
        values = values[(low <= values) & (values <= high)]
        axes.append(values[np.argsort(abs(values), kind="stable")])
    if len(axes) == 1:
        return axes[0][:, None]
    if np.prod([float(len(axis)) for axis in axes]) <= 3 * count:
        return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    # Short lists make ties and corners common.
    short = [np.concatenate([axis[:5], [axis.min(), axis.max()]]) for axis in axes]
    groups = [[np.resize(axis, count // 4) for axis in axes]]
    for lists in (short, axes):
        picks = spread_points([(0, len(axis) - 1) for axis in lists], range(len(axes)), count)
        groups.append([axis[pick] for axis, pick in zip(lists, picks.T.astype(int), strict=True)])
    return np.unique(np.concatenate(groups, axis=1).T, axis=0)


def points_for(numerics: Numerics, sources: int, count: int, shift: Any = 0.25) -> np.ndarray:
    """Special points, then `count` others. A row holds the elements of every source."""
    size = len(numerics.domain)
    box = list(numerics.domain) * sources
    integers = [index + size * source for source in range(sources) for index in numerics.integers]
    spread = spread_points(box, integers, count, shift)
    if sources == 2:
        # A short dip in a rising function shows only between neighbours.
        first, second = spread[::3, :size], spread[::3, size:]
        rows = np.arange(len(first))[:, None]
        steps = abs(second - first) * (-1) ** rows * 0.5 ** (rows % 15)
        steps[:, numerics.integers] = steps[:, numerics.integers].round()
        second[:] = np.clip(first + steps, *np.array(numerics.domain, dtype=float).T)
    points = np.concatenate([special_points(box, integers), spread])
    return np.unique(points, axis=0) if len(integers) == len(box) else points


def meet_premises(law: Law, points: np.ndarray) -> np.ndarray:
    for premise in range(len(law.premises(*points.T))):
        points = points[law.premises(*points.T)[premise] >= 0]
    return points


def errors(law: Law, evaluate: Evaluate, numerics: Numerics, points: np.ndarray) -> np.ndarray:
    """Each point's miss over the size of the terms. NaN: a run is undefined; -1: it overflows."""
    with np.errstate(all="ignore"):
        zero = np.zeros(len(points))
        inputs = [np.column_stack([zero + item for item in run]) for run in law.runs(*points.T)]
        outputs = np.hstack([evaluate(run) for run in inputs])
        total = sum(law.terms(*outputs.T))
        miss = {"=": abs(total), ">=": -total, "<=": total}[law.sense].clip(min=0)
        sizes = abs(outputs) + np.tile(numerics.floor, len(inputs))
        size = sum(map(abs, law.terms(*sizes.T)), zero)
        # Rounding a follow-up moves the output by its slope, which is huge near a pole.
        doubtful = np.flatnonzero(miss > law.tolerance * size)
        if len(doubtful):
            reach = abs(points[doubtful]).max(axis=1, keepdims=True)
            effect = np.hstack(
                [_rounding_effect(evaluate, numerics, run[doubtful], reach) for run in inputs]
            )
            widened = sum(map(abs, law.terms(*(sizes[doubtful] + effect).T)))
            miss[doubtful] = (miss[doubtful] - (widened - size[doubtful])).clip(min=0)
        relative = np.where(np.isfinite(size), miss / (size + 1e-290), -1)
    return np.where(np.isnan(outputs).any(axis=1), np.nan, relative)


def _rounding_effect(
    evaluate: Evaluate, numerics: Numerics, run: np.ndarray, reach: Any
) -> np.ndarray:
    """How far rounded inputs move the outputs. It looks beside the point, so jumps earn nothing."""
    total = np.zeros((len(run), len(numerics.floor)))
    for index in sorted(set(range(run.shape[1])) - set(numerics.integers)):
        rounding = numerics.precision * (abs(run) + reach) + numerics.blur
        step = np.eye(run.shape[1])[index] * 4 * rounding
        near, far = (
            np.array([evaluate(run + way), evaluate(run - way)]) for way in (step, 2 * step)
        )
        change = np.nan_to_num(np.fmin(*abs(far - near)), posinf=0)
        size = np.nan_to_num(np.fmin(*abs(near)), posinf=0) + numerics.floor
        # Only a pole may move the output by much. Anywhere else, that is noise and no excuse.
        near_pole = np.where(change > 0.1 * size, 1e6, 2) * change
        is_large = size > 30 * np.array(numerics.floor)
        total += np.where(is_large, near_pole, np.minimum(2 * change, 1e-3 * size))
    return total


def simplest(points: np.ndarray, fails: Evaluate, numerics: Numerics) -> np.ndarray:
    """Shrinks failing points to the one with the fewest decimals that lies nearest to 0."""
    low, high = np.resize(np.array(numerics.domain, dtype=float), (points.shape[1], 2)).T
    points = points[np.argsort(abs(points).sum(axis=1), kind="stable")]
    points = np.concatenate([points[:100], points[:: len(points) // 100 + 1]])
    shrunk = np.concatenate([points * share for share in (0, 0.25, 0.5, 0.75, 1)])
    for decimals in range(18 - int(np.log10(abs(points).max() + 1e-30))):
        rounded = np.unique(shrunk.round(decimals) + 0.0, axis=0)[::-1]
        rounded = rounded[((low <= rounded) & (rounded <= high)).all(axis=1)]
        if len(rounded) and len(failing := fails(rounded)):
            return failing[abs(failing).sum(axis=1).argmin()]
    return points[0]


def counterexample(
    law: Law, evaluate: Evaluate, numerics: Numerics, points: np.ndarray, gaps: int
) -> tuple[np.ndarray | None, int]:
    """The simplest failing point and how many fail. Up to `gaps` points may give no number."""

    def wrong(some: np.ndarray) -> np.ndarray:
        some = meet_premises(law, some)
        return some[errors(law, evaluate, numerics, some) > law.tolerance]

    def undefined(some: np.ndarray) -> np.ndarray:
        some = meet_premises(law, some)
        return some[~(errors(law, evaluate, numerics, some) >= 0)]

    points = meet_premises(law, points)
    found = errors(law, evaluate, numerics, points)
    if len(failing := points[found > law.tolerance]):
        return simplest(failing, wrong, numerics), len(failing)
    missing = points[~(found >= 0)]
    if len(missing) <= gaps * 1.02:
        return None, 0
    # Special points come first, and among them the gaps that the original has too.
    point = missing[-1] if gaps else simplest(missing, undefined, numerics)
    return point, len(missing) - gaps


def describe_failure(law: Law, evaluate: Evaluate, point: np.ndarray) -> tuple[str, str]:
    """A point and the outputs of its runs, in words."""
    size = len(point) // law.sources
    names = [f"{'xy'[index // size]}{index % size}" for index in range(len(point))]
    inputs = np.array(law.runs(*point), dtype=float)

    def listed(values: np.ndarray) -> str:
        return ", ".join(map(repr, values.tolist()))

    calls = zip(inputs, evaluate(inputs), strict=True)
    return (
        ", ".join(f"{name} = {value!r}" for name, value in zip(names, point.tolist(), strict=True)),
        "; ".join(f"f({listed(run)}) = {listed(outputs)}" for run, outputs in calls),
    )
