"""The user's function with its domain: how it is called, and where it fails."""

import math
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import describe, load_object
from mutamorph.stages.discover.calling import Caller
from mutamorph.stages.discover.sampling import FEW_ELEMENTS, spread_points
from mutamorph.stages.discover.settings import MOST_ELEMENTS, ProgramConfig
from mutamorph.stages.discover.watchdog import CallMonitor

Change = Callable[[Callable[[np.ndarray], np.ndarray], np.ndarray], np.ndarray]


class Program(Caller):
    change: Change | None = None

    def __init__(self, config: ProgramConfig, monitor: CallMonitor | None = None) -> None:
        function = load_object(config.function)
        if not callable(function):
            raise MutamorphError(f"{config.function} is not a function. Name one.")
        super().__init__(function, [], config.integers, [])
        self.config = config
        self.box = np.array(config.domain)
        self.size = len(self.box)
        self.reals = [index for index in range(self.size) if index not in self.integers]
        self.confined = config.stay_inside
        self._calls = [0]
        """Shared with its twins."""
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

    @property
    def calls(self) -> int:
        return self._calls[0]

    @property
    def is_helper(self) -> bool:
        return any(self.function is helper for helper in self.helpers.values())

    @property
    def is_large(self) -> bool:
        """Whether its laws speak of whole arrays, not of their elements."""
        return max(self.size, self.outputs) > FEW_ELEMENTS

    def inside_only(self) -> Self:
        twin = copy(self)
        twin.confined = True
        return twin

    def through(self, change: Change) -> Self:
        """A twin that calls `change` with the plain way to call it, and the inputs."""
        twin = copy(self)
        twin.change = change
        return twin

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if self.change and not self.is_helper:
            return self.change(super().__call__, points)
        return super().__call__(points)

    def contains(self, points: np.ndarray) -> np.ndarray:
        if points.shape[-1] != self.size:
            return np.zeros(points.shape[:-1], dtype=bool)
        inside = (self.box[:, 0] <= points) & (points <= self.box[:, 1])
        return np.asarray(inside.all(axis=-1))

    def accepts(self, points: np.ndarray) -> np.ndarray:
        accepted = super().accepts(points)
        is_confined = self.confined and not self.is_helper
        return accepted & self.contains(points) if is_confined else accepted

    def call_batch(self, points: np.ndarray) -> np.ndarray:
        self._calls[0] += len(points)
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
        given = self.config.shapes
        problems = []
        usual: list[list[list[int]]] = [[[]] * self.size, [[self.size]]]
        for arguments in [given] if given else usual:
            self.arguments, self.last_error = arguments, None
            with self.monitor.calling(probes), np.errstate(all="ignore"):
                results = self.call_each(probes)
            if shapes := [shape for shape in map(_shape_of, results) if shape is not None]:
                shape = max(shapes, key=math.prod)
                self.shape = list(shape) if math.prod(shape) > 1 else []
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
    values = [f"{value:.6g}" for value in point[:FEW_ELEMENTS]]
    return f"({', '.join(values)}{', ...' * (len(point) > FEW_ELEMENTS)})"


def _shape_of(result: Any) -> tuple[int, ...] | None:
    try:
        values = np.array(result, dtype=complex)
    except (TypeError, ValueError, OverflowError):
        return None
    real = not isinstance(result, str) and np.isfinite(values).all() and not values.imag.any()
    return values.shape if real and values.size else None
