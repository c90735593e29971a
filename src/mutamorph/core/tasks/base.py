"""What a task must say about its predictions. Importing this loads no torch.

Predictions and labels share one form: a class index, a row of booleans, or a row of numbers.
The methods broadcast over leading axes. Tables hold them in a stored form: an index, a list of
indices, or numbers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from mutamorph.core.class_names import output_indices
from mutamorph.core.errors import MutamorphError, suggest

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from torch import Tensor

    from mutamorph.core.expectation import Expectation, Watched

NO_CLASS = -1
TYPE_BITS = 45
SKILL = 0.1
"""A model that closes less of the gap between guessing and perfection is near chance."""
TINY = float(np.finfo(np.float32).tiny)


class Quality(NamedTuple):
    value: float
    chance: float
    """What guessing would reach."""
    is_near_chance: bool


class Task(ABC):
    name: ClassVar[str]
    metric: ClassVar[str]
    """What `quality` measures."""
    usual_loss: ClassVar[str]
    has_classes: ClassVar[bool] = True
    """Whether the outputs stand for classes."""
    graded_error: ClassVar[str | None] = None
    """What `errors` measures, unless an answer is simply right or wrong."""
    is_exclusive: ClassVar[bool] = False
    """Whether each input belongs to exactly one class."""
    is_spatial: ClassVar[bool] = False
    """Whether answers have a place in the image, and move with it. See `SpatialTask`."""

    # Decoding

    @abstractmethod
    def as_scores(self, outputs: Tensor, are_probabilities: bool) -> Tensor:
        """Logits, or a regressor's values, from what a network returns."""

    @abstractmethod
    def decide(self, scores: Tensor) -> Tensor:
        """Predictions from scores."""

    @abstractmethod
    def probabilities(self, scores: Tensor) -> Tensor: ...

    def confidence(self, scores: Tensor) -> Tensor | None:
        """The probability of the prediction, if the task has one."""
        return None

    def watched(self, scores: Tensor, outputs: list[int]) -> Tensor:
        """What directions are judged on: these classes' probabilities, or these values."""
        return self.probabilities(scores.double())[:, outputs].to(scores.dtype)

    # Judging

    def output_index(self, name: Watched, classes: Sequence[str] | None, outputs: int) -> int:
        """The output that a direction names."""
        assert classes is not None
        # YAML reads the classes `yes` and `no` as booleans.
        meant = {"True": ("true", "yes", "1"), "False": ("false", "no", "0")}.get(str(name), ())
        spelt = next((own for own in classes if own.casefold() in meant), str(name))
        try:
            return int(output_indices([spelt], classes)[0])
        except MutamorphError:
            raise MutamorphError(
                f"expect: '{name}' is not one class of the model. {suggest(spelt, classes)}"
            ) from None

    def with_limits(self, limits: Mapping[str, Any]) -> Self:
        """The task with the user's `thresholds` and `min_iou`, which not every task has."""
        for key in limits:
            raise MutamorphError(f"`{key}` is not for `task: {self.name}`. Remove it")
        return self

    def fitted(
        self, predictions: Callable[[], np.ndarray], tolerance: float | None, bucket: float | None
    ) -> Self:
        """The task with the limits that it takes from the config or the sources' predictions."""
        return self

    @abstractmethod
    def expected(
        self, predictions: np.ndarray, expect: Expectation, classes: Sequence[str] | None
    ) -> np.ndarray:
        """What follow-ups should get under a relation that changes the output."""

    @abstractmethod
    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def margins(self, scores: Tensor, expected: Tensor, *, squash: bool = False) -> Tensor:
        """How far scores are from disagreeing with `expected`, and negative once they do.

        It is in logits, or with `squash` between -1 and 1.
        """

    @abstractmethod
    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        """A number of 45 bits a pair, equal for pairs of the same type."""

    # Quality

    @abstractmethod
    def is_labelled(self, labels: np.ndarray) -> np.ndarray: ...

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for a wrong prediction and 0 for a right one, or else the `graded_error`."""
        return self.disagree(predictions, labels).astype(np.float64)

    @abstractmethod
    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        """The task's metric on labelled inputs."""

    # Storage and display

    @abstractmethod
    def as_column(self, values: np.ndarray) -> pa.Array:
        """Predictions or labels in the stored form."""

    def brief(self, predictions: np.ndarray) -> np.ndarray:
        """Without what plays no part in a failure."""
        return predictions

    def as_labels(self, labels: np.ndarray) -> pa.Array:
        return self.as_column(labels)

    def as_names(self, column: pa.Array, classes: Sequence[str] | None) -> pa.Array | None:
        """A stored column with class names in place of indices, if it holds classes."""
        return None

    def stored(self, value: np.ndarray) -> Any:
        """One of them in the stored form."""
        return value

    def restored(self, value: Any, outputs: int) -> np.ndarray:
        """The inverse of `stored`."""
        return np.asarray(value)

    @abstractmethod
    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        """A stored value in words."""

    def describe_change(self, wanted: Any, found: Any, classes: Sequence[str] | None) -> list[str]:
        """The ways in which a stored prediction differs from the one wanted, if they can recur."""
        return []

    def groups(self, values: pd.Series, classes: Sequence[str] | None) -> tuple[pd.Series, str]:
        """The groups of each stored value, a row for each membership, and what they are."""
        import pandas as pd

        assert classes is not None
        # ImageNet has a crane that flies and one that lifts.
        repeated = pd.Series(classes).duplicated(keep=False)
        names = [f"{name} ({i})" if repeated[i] else name for i, name in enumerate(classes)]
        indices = values.explode().astype(float).fillna(-1).astype(int)
        return pd.Series(np.array([*names, "nothing"], object)[indices], indices.index), "class"


def swapped_order(expect: Expectation, classes: Sequence[str] | None) -> np.ndarray:
    """For each class, the one that it should become."""
    assert classes is not None
    if not expect.swap:
        raise MutamorphError("a model with classes can only expect `swap` or a direction")
    order = np.arange(len(classes))
    pairs = output_indices([str(name) for pair in expect.swap for name in pair], classes)
    order[pairs] = pairs.reshape(-1, 2)[:, ::-1].ravel()
    return order


def log_odds(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=TINY).log() - (1 - probabilities).clamp(min=TINY).log()


def informedness(
    predicted: np.ndarray, right: np.ndarray, present: np.ndarray, total: int
) -> float:
    """Recall less the rate of false alarms, averaged over classes, from counts for each class.

    It is 0 for any model that ignores its input, however uneven the classes are, and 1 where the
    labels are all alike and so cannot tell.
    """
    usable = (present > 0) & (present < total)
    if not usable.any():
        return 1.0
    false_alarms = (predicted - right)[usable] / (total - present[usable])
    return float((right[usable] / present[usable] - false_alarms).mean())


def pair_ids(source: np.ndarray, followup: np.ndarray) -> np.ndarray:
    """A hash: sets of 80 labels are too many to number."""
    values = np.concatenate(np.broadcast_arrays(source, followup), axis=-1).astype(np.int64)
    keys = np.random.default_rng(0).integers(2**TYPE_BITS, size=values.shape[-1]) | 1
    return values @ keys % 2**TYPE_BITS
