"""Tests a law on points. Generated test files hold a copy: import NumPy only."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mutamorph.stages.discover.formulas import COMPARISONS, INPUT_WEIGHT, Evaluator, Value, parse
from mutamorph.stages.discover.sampling import (
    FEW_ELEMENTS,
    GUARD_POINTS,
    Numerics,
    directions,
    points_for,
)

Evaluate = Callable[[np.ndarray], np.ndarray]
OVERFLOW, UNDEFINED_OUTSIDE, OVERFLOW_OUTSIDE = -1, -2, -3
"""In place of an error. NaN says that a call inside the domain is undefined."""
_text = lru_cache(maxsize=4096)(ast.unparse)


class Law(NamedTuple):
    formula: str
    tolerance: float
    """The largest miss allowed, as a share of the size of the terms."""
    gaps: int = 0
    """How many of the guard points give no number, although they stay inside the domain."""
    floor: float = 1.0
    """The share of the program's floor that applies. A lower one is stricter near 0."""

    def variables(self, numerics: Numerics) -> list[str]:
        used = set(re.findall(r"(?<![\w.])\w+\b(?!\s*\()", self.formula))
        return [name for name in numerics.names if name in used]

    def layout(self, numerics: Numerics) -> tuple[int, bool]:
        """How many sources it takes, and whether it has a free factor."""
        starts = [numerics.names[name][0] for name in self.variables(numerics)]
        return 1 + (max(starts, default=0) >= len(numerics.domain)), -1 in starts

    def points(
        self, numerics: Numerics, count: int = GUARD_POINTS, shift: Any = 0.25
    ) -> np.ndarray:
        sources, factor = self.layout(numerics)
        return points_for(numerics, sources, count, shift, factor=factor)


class Runs(Evaluator):
    """Evaluates formulas that call the program as `f`, or one of its outputs as `f0`, `f1`, ...

    Formulas on the same points can share `calls`. With `widened`, the sizes also cover what the
    rounding of each call's input does to its output.
    """

    def __init__(
        self,
        program: Any,
        numerics: Numerics,
        points: np.ndarray,
        calls: dict[Any, Any] | None = None,
        *,
        widened: bool = False,
    ) -> None:
        super().__init__(numerics.names, points)
        self.program, self.numerics, self.widened = program, numerics, widened
        self.calls = {} if calls is None else calls
        self.made: dict[Any, Any] = {}
        """For each call of these formulas: its inputs, its outputs, and where it is outside."""

    def call(self, name: str, arguments: Sequence[ast.expr]) -> Value:
        own = None if name in self.program.helpers else re.fullmatch(r"f(\d*)", name)
        if not own and name not in self.program.helpers:
            return super().call(name, arguments)
        values = list(map(self, arguments))
        key = ("f" if own else name, *map(_text, arguments))
        if key not in self.calls:
            self.calls[key] = self._run(key[0], values)
        self.made[key] = _, (value, size), _ = self.calls[key]
        if own and own[1]:
            return Value(self.by_point(value)[int(own[1])], self.by_point(size)[int(own[1])])
        return Value(value, size)

    def _run(self, name: str, arguments: list[Value]) -> tuple[np.ndarray, Value, np.ndarray]:
        numerics = self.numerics
        program = self.program.variant(name, [list(np.shape(item)[:-1]) for item, _ in arguments])
        inputs = np.vstack([self.by_point(item.value) for item in arguments]).T
        outputs = program(inputs)
        size = abs(outputs) + np.resize(numerics.floor, outputs.shape[1])
        outside = np.ones(len(inputs), dtype=bool)
        if inputs.shape[1] == len(numerics.domain):
            low, high = np.array(numerics.domain, dtype=float).T
            outside = ~((low <= inputs) & (inputs <= high)).all(axis=1)
            if self.widened:
                reach = np.vstack([self.by_point(item.size) for item in arguments]).T / INPUT_WEIGHT
                size += _rounding_effect(program, numerics, inputs, reach)
        shape = (*program.shape, len(inputs))
        return inputs, Value(outputs.T.reshape(shape), size.T.reshape(shape)), outside


def meeting(law: Law, program: Any, numerics: Numerics, points: np.ndarray) -> np.ndarray:
    """The points that meet the law's condition."""
    if (condition := parse(law.formula)[0]) is None:
        return points
    with np.errstate(all="ignore"):
        return points[Runs(program, numerics, points).holds(condition)]


def errors(
    law: Law, program: Any, numerics: Numerics, points: np.ndarray, calls: Any = None
) -> np.ndarray:
    """Each point's miss over the size of the terms, or the reason why it has none."""
    claim = parse(law.formula)[1]
    numerics = numerics._replace(floor=law.floor * np.array(numerics.floor))
    with np.errstate(all="ignore"):
        runs = Runs(program, numerics, points, calls)
        miss, size = _misses(runs, claim)
        # Rounding a follow-up moves the output by its slope, which is huge near a pole.
        doubtful = np.flatnonzero((miss > law.tolerance * size).any(axis=0))
        if len(doubtful):
            widened = _misses(Runs(program, numerics, points[doubtful], widened=True), claim)[1]
            miss[:, doubtful] -= np.nan_to_num(widened - size[:, doubtful], posinf=0)
        relative = (miss.clip(min=0) / (size + 1e-290)).clip(max=1)
        found = np.where(np.isfinite(size), np.nan_to_num(relative, nan=OVERFLOW), OVERFLOW)
    worst = found.max(axis=0)
    found = np.where((worst <= law.tolerance) & (found.min(axis=0) < 0), OVERFLOW, worst)
    undefined = np.zeros((2, len(points)), dtype=bool)
    for _, outputs, outside in runs.made.values():
        found[(found == OVERFLOW) & outside] = OVERFLOW_OUTSIDE
        undefined |= np.isnan(runs.by_point(outputs.value)).any(axis=0) & [~outside, outside]
    return np.select(list(undefined), [np.nan, UNDEFINED_OUTSIDE], found)


def _misses(runs: Runs, claim: ast.expr) -> tuple[np.ndarray, np.ndarray]:
    misses, sizes = [], []
    for left, sign, right in runs.comparisons(claim):
        excess = left.value - right.value
        if sign in (ast.Eq, ast.LtE, ast.GtE):
            miss = abs(excess) if sign is ast.Eq else excess if sign is ast.LtE else -excess
        else:
            # No tolerance can stand in for a strict difference.
            miss = np.where(COMPARISONS[sign](excess, 0), 0, np.inf) + 0 * excess
        misses.append(runs.by_point(miss))
        sizes.append(runs.by_point(left.size + right.size + 0 * excess))
    return np.vstack(misses), np.vstack(sizes)


def _rounding_effect(
    evaluate: Evaluate, numerics: Numerics, run: np.ndarray, reach: np.ndarray
) -> Any:
    """How far rounded inputs move the outputs. It looks beside the point, so jumps earn nothing."""
    total = 0.0
    for way in directions(run.shape[1], numerics.integers):
        step = way * 4 * (numerics.precision * (abs(run) + reach) + numerics.blur)
        near, far = (np.array([evaluate(run + s), evaluate(run - s)]) for s in (step, 2 * step))
        floor = np.resize(numerics.floor, near.shape[-1])
        change = np.nan_to_num(np.fmin(*abs(far - near)), posinf=0)
        size = np.nan_to_num(np.fmin(*abs(near)), posinf=0) + floor
        # Only a pole may move the output by much. Anywhere else, that is noise and no excuse.
        near_pole = np.where(change > 0.1 * size, 1e6, 2) * change
        total += np.where(size > 30 * floor, near_pole, np.minimum(2 * change, 1e-3 * size))
    return total


def is_gap(found: np.ndarray) -> np.ndarray:
    """Outside its domain a function owes no answer."""
    return np.isnan(found) | (found == OVERFLOW)


def simplest(points: np.ndarray, fails: Evaluate, numerics: Numerics, sources: int) -> np.ndarray:
    """Shrinks failing points to the one with the fewest decimals that lies nearest to 0."""
    low, high = points.min(axis=0), points.max(axis=0)
    size = len(numerics.domain) * sources
    low[:size], high[:size] = np.array([*numerics.domain] * sources, dtype=float).T
    points = points[np.argsort(abs(points).sum(axis=1), kind="stable")]
    points = np.concatenate([points[:100], points[:: len(points) // 100 + 1]])
    shrunk = np.concatenate([points * share for share in (0, 0.25, 0.5, 0.75, 1)])
    for decimals in range(18 - int(np.log10(abs(points).max() + 1e-30))):
        rounded = np.unique(shrunk.round(decimals) + 0.0, axis=0)[::-1]
        rounded = rounded[((low <= rounded) & (rounded <= high)).all(axis=1)]
        if len(rounded) and len(failing := fails(rounded)):
            point = failing[abs(failing).sum(axis=1).argmin()]
            return _nearer(point, fails, np.clip(0, low, high), decimals)
    return points[0]


def _nearer(point: np.ndarray, fails: Evaluate, goal: np.ndarray, decimals: int) -> np.ndarray:
    """Moves one element after another towards `goal`, with as few decimals as it can."""
    for index in [*range(len(point))] * 2 if len(point) <= 2 * FEW_ELEMENTS + 1 else []:
        line = np.linspace(goal[index], point[index], 65)
        values = np.concatenate([line.round(places) for places in range(decimals + 1)]) + 0.0
        values = values[(line.min() <= values) & (values <= line.max())]
        trials = np.where(np.arange(len(point)) == index, values[:, None], point)
        point = next(iter(fails(trials)), point)
    return point


class Outcome(NamedTuple):
    failures: int
    counterexample: str
    observed: str
    points: int
    """On how many it gave a verdict."""


def outcome(law: Law, program: Any, numerics: Numerics, points: np.ndarray) -> Outcome:
    """With the simplest failing point. Up to `law.gaps` points may give no number."""

    def wrong(some: np.ndarray) -> np.ndarray:
        some = meeting(law, program, numerics, some)
        return some[errors(law, program, numerics, some) > law.tolerance]

    def undefined(some: np.ndarray) -> np.ndarray:
        some = meeting(law, program, numerics, some)
        return some[is_gap(errors(law, program, numerics, some))]

    points, sources = meeting(law, program, numerics, points), law.layout(numerics)[0]
    found = errors(law, program, numerics, points)
    tested, missing = int((found >= 0).sum()), points[is_gap(found)]
    if len(failing := points[found > law.tolerance]):
        point, failures = simplest(failing, wrong, numerics, sources), len(failing)
    elif len(missing) > law.gaps * 1.02:
        # Special points come first, and among them the gaps that the original has too.
        point = missing[-1] if law.gaps else simplest(missing, undefined, numerics, sources)
        failures = len(missing) - law.gaps
    else:
        return Outcome(0, "", "", tested)
    runs = Runs(program, numerics, point[None])
    with np.errstate(all="ignore"):
        runs.comparisons(parse(law.formula)[1])
    calls = [
        f"{key[0]}({listed(inputs)}) = {listed(outputs.value)}"
        for key, (inputs, outputs, _) in runs.made.items()
    ]
    return Outcome(
        failures, place(point, numerics, law.variables(numerics)), "; ".join(calls), tested
    )


def place(point: np.ndarray, numerics: Numerics, names: Sequence[str]) -> str:
    at = Evaluator(numerics.names, point[None])
    values = [f"{name} = {at(ast.Name(name)).value[..., 0].tolist()}" for name in names]
    return ", ".join(values) or "every point"


def listed(values: np.ndarray) -> str:
    return ", ".join(map(repr, values.ravel().tolist()))
