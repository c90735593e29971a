"""The user's function with its domain: how it is called, and where it fails."""

from copy import copy
from typing import Any, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import describe, load_object
from mutamorph.stages.discover.calling import Caller
from mutamorph.stages.discover.checking import spread_points
from mutamorph.stages.discover.settings import MOST_ELEMENTS, ProgramConfig
from mutamorph.stages.discover.watchdog import CallMonitor


class Program(Caller):
    def __init__(self, config: ProgramConfig, monitor: CallMonitor | None = None) -> None:
        function = load_object(config.function)
        if not callable(function):
            raise MutamorphError(f"{config.function} is not a function. Name one.")
        super().__init__(function, [], config.integers, 1)
        self.config = config
        self.box = np.array(config.domain)
        self.size = len(self.box)
        self.reals = [index for index in range(self.size) if index not in self.integers]
        self.confined = config.stay_inside
        self.calls = 0
        self.monitor = monitor or CallMonitor()
        self.position = self.monitor.position
        probes = spread_points(self.box, self.integers, 200)
        self._learn_signature(probes)
        if not np.array_equal(self(probes[:20]), self(probes[:20]), equal_nan=True):
            raise MutamorphError(
                f"{config.function} gave two results for one input. Relations need a function "
                "that repeats itself: fix its random seed, and keep no state between calls."
            )
        self.try_arrays(probes[:67])

    def inside_only(self) -> Self:
        twin = copy(self)
        twin.confined = True
        return twin

    def contains(self, points: np.ndarray) -> np.ndarray:
        inside = (self.box[:, 0] <= points) & (points <= self.box[:, 1])
        return np.asarray(inside.all(axis=-1))

    def accepts(self, points: np.ndarray) -> np.ndarray:
        accepted = super().accepts(points)
        return accepted & self.contains(points) if self.confined else accepted

    def call_batch(self, points: np.ndarray) -> np.ndarray:
        self.calls += len(points)
        with self.monitor.calling(points):
            return super().call_batch(points)

    def at(self, points: np.ndarray) -> np.ndarray:
        """Outputs for an array of any shape whose last axis is one input. Overflows become NaN."""
        values = self(points.reshape(-1, self.size)).reshape(*points.shape[:-1], self.outputs)
        return np.where(abs(values) < 1e300, values, np.nan)

    def gaps(self) -> str:
        """A sentence on the part of the domain that gives no finite number, if there is one."""
        points = np.vstack([spread_points(self.box, self.integers, 4000), self.box.T])
        missing = points[~np.isfinite(self(points)).all(axis=1)]
        if not len(missing):
            return ""
        self.last_error = None
        self(missing[:1])
        cause = f"raises {describe(self.last_error)}" if self.last_error else "gives NaN or inf"
        if len(missing) <= 2:
            return f"The function {cause} at {show(missing[0])}, where no relation is tested."
        return (
            f"The function {cause} at {show(missing[0])}, and gives no number on "
            f"{len(missing) / len(points):.1%} of the domain, between {show(missing.min(axis=0))} "
            f"and {show(missing.max(axis=0))}. No relation is tested there."
        )

    def _learn_signature(self, probes: np.ndarray) -> None:
        given = self.config.arguments
        problems = []
        for arguments in [given] if given else [[1] * self.size, [self.size]]:
            self.arguments, self.last_error = arguments, None
            with self.monitor.calling(probes), np.errstate(all="ignore"):
                results = self.call_each(probes)
            if counts := [count for count in map(_count_numbers, results) if count]:
                self.outputs = max(counts)
                break
            error = self.last_error
            problems.append(describe(error) if error else f"it returned {results[0]!r:.60}")
        else:
            raise MutamorphError(
                f"{self.config.function} gave no number at any of {len(probes)} points of its "
                f"domain: {problems[0]}. Check `domain` (one range for each input element), "
                "`integers` and `arguments`."
            )
        if self.outputs > MOST_ELEMENTS:
            raise MutamorphError(
                f"{self.config.function} returns {self.outputs} numbers, and the limit is "
                f"{MOST_ELEMENTS}. Wrap it in a function that returns fewer."
            )


def show(point: np.ndarray) -> str:
    return "(" + ", ".join(f"{value:.6g}" for value in point) + ")"


def _count_numbers(result: Any) -> int:
    try:
        values = np.array(result, dtype=complex)
    except (TypeError, ValueError, OverflowError):
        return 0
    real = not isinstance(result, str) and np.isfinite(values).all() and not values.imag.any()
    return values.size if real else 0
