"""One number or several for each input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.base import (
    SKILL,
    Quality,
    Task,
    pair_ids,
)

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from torch import Tensor

    from mutamorph.core.expectation import Expectation, Watched


_RANGES = 5
_WILD = 2
"""A value is wild if it lies this many times the 10% to 90% range from the median."""


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    metric = "mean absolute error"
    usual_loss = "mse"
    has_classes = False
    graded_error = "absolute error"
    tolerance: float | Sequence[float] = 0.0
    bucket: float | Sequence[float] = 1.0

    def as_scores(self, outputs: Tensor, are_probabilities: bool) -> Tensor:
        return outputs

    def decide(self, scores: Tensor) -> Tensor:
        return scores

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores

    def fitted(
        self, predictions: Callable[[], np.ndarray], tolerance: float | None, bucket: float | None
    ) -> Self:
        if tolerance:
            return replace(self, tolerance=tolerance, bucket=bucket or tolerance)
        usual = [_usual_tolerance(output) for output in predictions().astype(np.float64).T]
        return replace(self, tolerance=usual if tolerance is None else 0.0, bucket=bucket or usual)

    def output_index(self, name: Watched, classes: Sequence[str] | None, outputs: int) -> int:
        if type(name) is int and 0 <= name < outputs:
            return name
        if outputs == 1 and (name is True or isinstance(name, str)):
            return 0
        raise MutamorphError(
            f"expect: '{name}' is no output. Write its position, from 0 to {outputs - 1}."
        )

    def expected(
        self, predictions: np.ndarray, expect: Expectation, classes: Sequence[str] | None
    ) -> np.ndarray:
        if expect.swap:
            raise MutamorphError("a regressor can only expect `scale`, `offset` or a direction")
        if {np.size(expect.scale), np.size(expect.offset)} - {1, predictions.shape[-1]}:
            raise MutamorphError(
                f"expect one number, or one for each of the model's {predictions.shape[-1]} outputs"
            )
        scale, offset = (np.asarray(value, np.float32) for value in (expect.scale, expect.offset))
        return predictions * scale + offset

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.any(np.abs(first - second) > np.asarray(self.tolerance), axis=-1)

    def margins(self, scores: Tensor, expected: Tensor, *, squash: bool = False) -> Tensor:
        tolerance = scores.new_tensor(self.tolerance).clamp_min(1e-12)
        margins = 1 - ((scores - expected).abs() / tolerance).amax(-1)
        return margins.clamp_min(-1) if squash else margins

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        width = np.asarray(self.bucket)
        return pair_ids(*(np.rint(side / width).astype(np.int64) for side in (source, followup)))

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.all(np.isfinite(labels), axis=-1)

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(predictions - labels).mean(-1, dtype=np.float64)

    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        error = float(self.errors(predictions, labels).mean())
        guessing = float(self.errors(np.median(labels, axis=0), labels).mean())
        return Quality(error, guessing, error > guessing * (1 - SKILL / 2) > 0)

    def as_column(self, values: np.ndarray) -> pa.Array:
        import pyarrow as pa

        unknown = ~self.is_labelled(values)
        if values.shape[1] == 1:
            return pa.array(values.ravel(), mask=unknown)
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        return pa.ListArray.from_arrays(offsets, values.ravel(), mask=pa.array(unknown))

    def restored(self, value: Any, outputs: int) -> np.ndarray:
        return np.atleast_1d(value)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return ", ".join(f"{number:.4g}" for number in np.atleast_1d(value))

    def groups(self, values: pd.Series, classes: Sequence[str] | None) -> tuple[pd.Series, str]:
        is_vector = values.dtype == object
        first = (values.str[0] if is_vector else values).astype(float)
        edges = np.unique(np.quantile(first, np.linspace(0, 1, _RANGES + 1))[1:-1])
        parts = first.groupby(np.searchsorted(edges, first))
        low, high = (parts.transform(end).map("{:.4g}".format) for end in ("min", "max"))
        return low + " to " + high, f"{'first ' * is_vector}value"


def _usual_tolerance(values: np.ndarray) -> float:
    """A tenth of the standard deviation, without the wild values that would inflate it."""
    reach = np.quantile(values, 0.9, method="lower") - np.quantile(values, 0.1, method="higher")
    distances = np.abs(values - np.median(values))
    usual = values[distances <= _WILD * max(reach, np.median(distances))]
    # The floor keeps float32 rounding from counting when all sources get nearly one value.
    return float(f"{max(usual.std() / 10, np.abs(usual).max() / 1e4 + 1e-6):.2g}")
