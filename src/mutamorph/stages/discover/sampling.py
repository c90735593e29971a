"""The points on which laws are tested. Generated test files hold a copy: import NumPy only."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

GUARD_POINTS = 5000
"""The points on which generated tests check a relation, besides the special ones."""
FEW_ELEMENTS = 8
"""Up to this many elements are changed one at a time. More are treated as whole arrays."""
_PRIMES = [n for n in range(2, 3800) if all(n % k for k in range(2, int(n**0.5) + 1))]
_STRIDES = np.sqrt(_PRIMES) % 1


class Numerics(NamedTuple):
    """What it takes to test a law of one program."""

    domain: Sequence[Sequence[float]]
    integers: Sequence[int]
    floor: Sequence[float]
    """For each output, the size below which its error stops shrinking."""
    precision: float
    """The relative spacing of the program's numbers."""
    blur: Sequence[float]
    """For each element, the change that the program's own rounding amounts to."""
    names: dict[str, Any]
    """Each variable's first column in a row of points, and its shape."""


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


def points_for(
    numerics: Numerics, sources: int, count: int, shift: Any = 0.25, *, factor: bool = False
) -> np.ndarray:
    """Special points, then `count` others. A row holds every source's elements, then any factor."""
    size = len(numerics.domain)
    box = list(numerics.domain) * sources + [(-10, 10)] * factor
    integers = [index + size * source for source in range(sources) for index in numerics.integers]
    few = 1 if size <= FEW_ELEMENTS else 10
    spread = spread_points(box, integers, max(count // few, 100), np.resize(shift, len(box)))
    if sources == 2:
        # A short dip in a rising function shows only between neighbours.
        first, second = spread[::3, :size], spread[::3, size : 2 * size]
        rows = np.arange(len(first))[:, None]
        steps = abs(second - first) * (-1) ** rows * 0.5 ** (rows % 15)
        steps[:, numerics.integers] = steps[:, numerics.integers].round()
        second[:] = np.clip(first + steps, *np.array(numerics.domain, dtype=float).T)
    if factor:
        spread[:, -1] *= np.resize([1, 0.01, 1, 100, 0.1], len(spread))
    points = np.concatenate([special_points(box, integers, 2000 // few), spread])
    return np.unique(points, axis=0) if len(integers) == len(box) else points


def directions(size: int, integers: Sequence[int]) -> np.ndarray:
    """Ways to move a point: each real element alone, or a few patterns over many."""
    patterns = np.sign(spread_points([(-1, 1)] * size, [], 4))
    ways = np.eye(size) if size <= FEW_ELEMENTS else patterns
    ways[:, list(integers)] = 0
    return ways[ways.any(axis=1)]
