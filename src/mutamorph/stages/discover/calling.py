"""Calls a numeric function on many points. Generated test files hold a copy: import NumPy only."""

import math
import warnings
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

BATCH = 2048


class Caller:
    """Maps rows of inputs to rows of outputs. A failed call gives NaN, an overflow inf."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Sequence[int]],
        integers: Sequence[int],
        shape: Sequence[int],
    ) -> None:
        """`arguments` holds the shape of each argument, and `shape` that of the result."""
        self.function = function
        self.arguments = list(map(list, arguments))
        self.integers = list(integers)
        self.shape = list(shape)
        self.helpers: dict[str, Callable[..., Any]] = {}
        """Other functions that a law may call."""
        self.takes_arrays = False
        self.last_error: BaseException | None = None
        self.position: Any = [0]

    @property
    def outputs(self) -> int:
        return math.prod(self.shape)

    def variant(self, name: str, arguments: list[list[int]]) -> Self:
        """The same for a helper, or for arrays of other shapes."""
        size, given = (sum(map(math.prod, shapes)) for shapes in (self.arguments, arguments))
        by_elements = given == size and not any(arguments)
        if name == "f" and (arguments == self.arguments or by_elements):
            return self
        if name == "f" and list(map(bool, arguments)) != list(map(bool, self.arguments)):
            raise ValueError(f"f takes {len(self.arguments)} arguments, as the function does")
        twin = copy(self)
        twin.arguments, twin.takes_arrays = arguments, False
        if given != size:
            twin.integers = list(range(given)) if len(self.integers) == size else []
        if name != "f":
            twin.function, twin.shape = self.helpers[name], []
        return twin

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = np.full((len(points), self.outputs), np.nan)
        rows = np.flatnonzero(self.accepts(points))
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            for start in range(0, len(rows), BATCH):
                batch = rows[start : start + BATCH]
                values[batch] = self.call_batch(points[batch])
        return values

    def accepts(self, points: np.ndarray) -> np.ndarray:
        whole = points[:, self.integers]
        return np.isfinite(points).all(axis=1) & (whole == np.round(whole)).all(axis=1)

    def try_arrays(self, points: np.ndarray) -> None:
        """Passes whole arrays from now on, if that gives what single calls give."""
        if self.integers or any(self.arguments):
            return
        expected = self(points)
        self.takes_arrays = True
        same = np.allclose(self(points), expected, rtol=1e-14, atol=0, equal_nan=True)
        self.takes_arrays = self.takes_arrays and same

    def call_batch(self, points: np.ndarray) -> np.ndarray:
        if self.takes_arrays:
            try:
                values = np.asarray(self.function(*points.T.copy()))
                if values.size == len(points) * self.outputs and values.shape[-1] == len(points):
                    return values.astype(float, casting="same_kind").reshape(self.outputs, -1).T
            except (Exception, SystemExit):
                pass
            self.takes_arrays = False
        results = self.call_each(points)
        try:
            values = np.array(results).astype(float, casting="same_kind")
            return values.reshape(len(points), self.outputs)
        except (TypeError, ValueError):
            return np.array([self._as_numbers(result) for result in results])

    def call_each(self, points: np.ndarray) -> list[Any]:
        columns = [
            list(map(int, column)) if index in self.integers else column
            for index, column in enumerate(points.T.tolist())
        ]
        arguments: list[Any] = []
        for shape in self.arguments:
            own, columns = columns[: math.prod(shape)], columns[math.prod(shape) :]
            arguments.append(np.array(own).T.copy().reshape(-1, *shape) if shape else own[0])
        function, position, results = self.function, self.position, []
        for position[0], row in enumerate(zip(*arguments, strict=True)):
            try:
                results.append(function(*row))
            except (Exception, SystemExit) as error:
                self.last_error = error
                results.append(np.inf if isinstance(error, OverflowError) else np.nan)
        return results

    def _as_numbers(self, result: Any) -> np.ndarray:
        try:
            values = np.array(result, dtype=complex).reshape(self.outputs)
        except OverflowError:
            return np.full(self.outputs, np.inf)
        except (TypeError, ValueError):
            return np.full(self.outputs, np.nan)
        return np.where(values.imag == 0, values.real, np.nan)
