"""What a prediction, a disagreement and a fault type are. Importing this loads no torch.

Predictions and labels share one form: a class index, a row of booleans, or a row of numbers.
The NumPy methods broadcast over leading axes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

NO_CLASS = -1
_TYPE_BITS = 45


class Task(ABC):
    name: ClassVar[str]

    @abstractmethod
    def decide(self, scores: Tensor) -> Tensor:
        """Predictions from logits, or from a regressor's outputs."""

    @abstractmethod
    def probabilities(self, scores: Tensor) -> Tensor: ...

    @abstractmethod
    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        """A number of 45 bits a pair, equal for pairs of the same type."""

    @abstractmethod
    def is_labelled(self, labels: np.ndarray) -> np.ndarray: ...

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for a wrong prediction and 0 for a right one; for regression the absolute error."""
        return self.disagree(predictions, labels).astype(np.float64)

    @abstractmethod
    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        """A prediction or label as results tables hold it, in words."""


class Classification(Task):
    name = "classification"

    def decide(self, scores: Tensor) -> Tensor:
        return scores.argmax(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first != second

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        return (source.astype(np.int64) << _TYPE_BITS // 2) | followup

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return labels != NO_CLASS

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return classes[int(value)] if classes else str(int(value))


class Multilabel(Task):
    name = "multilabel"

    def decide(self, scores: Tensor) -> Tensor:
        return scores > 0

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.any(first != second, axis=-1)

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        return _pair_ids(np.packbits(source, axis=-1), np.packbits(followup, axis=-1))

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.ones(labels.shape[:-1], bool)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return ", ".join(Classification().describe(index, classes) for index in value) or "nothing"


@dataclass(frozen=True)
class Regression(Task):
    name = "regression"
    tolerance: float | Sequence[float] = 0.0
    bucket: float | Sequence[float] = 1.0

    def decide(self, scores: Tensor) -> Tensor:
        return scores

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.any(np.abs(first - second) > np.asarray(self.tolerance), axis=-1)

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        width = np.asarray(self.bucket)
        return _pair_ids(*(np.rint(side / width).astype(np.int64) for side in (source, followup)))

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.all(np.isfinite(labels), axis=-1)

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(predictions - labels).mean(-1, dtype=np.float64)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return ", ".join(f"{number:.4g}" for number in np.atleast_1d(value))


TASKS: dict[str, Task] = {
    task.name: task for task in (Classification(), Multilabel(), Regression())
}


def task_from_notes(notes: dict[str, Any]) -> Task:
    """The task that judged a results table, with its tolerance."""
    if notes["task"] == "regression":
        return Regression(notes["tolerance"], notes["bucket"])
    return TASKS[notes["task"]]


def _pair_ids(source: np.ndarray, followup: np.ndarray) -> np.ndarray:
    """A hash: sets of 80 labels are too many to number."""
    values = np.concatenate(np.broadcast_arrays(source, followup), axis=-1).astype(np.int64)
    keys = np.random.default_rng(0).integers(2**_TYPE_BITS, size=values.shape[-1]) | 1
    return values @ keys % 2**_TYPE_BITS
