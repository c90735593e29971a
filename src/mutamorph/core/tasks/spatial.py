"""What tasks share whose answers have a place in the image.

Predictions and labels are arrays of objects from `core.spatial.answers`, and None is no label. A
prediction knows how its image was made from the source, so any two can be compared.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Protocol, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Answer
from mutamorph.core.spatial.changes import Difference
from mutamorph.core.tasks.base import Quality, Task, swapped_order

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from mutamorph.core.expectation import Expectation


class Metric(Protocol):
    def add(self, answer: Any, labels: Any) -> None: ...

    def value(self) -> float | None: ...


class SpatialTask(Task):
    usual_loss = ""
    is_spatial = True
    answer: ClassVar[type[Any]]
    """The class of its predictions."""
    returns: ClassVar[str]
    """What its models return, in words."""
    least_quality: ClassVar[float]

    @abstractmethod
    def recognises(self, returned: Any) -> bool:
        """Whether this is what a model of the task returns."""

    @abstractmethod
    def decode(self, returned: Any, shape: Sequence[int], **frame: Any) -> list[Any]:
        """An answer for each image. `shape` is the model's input's, and `frame` as in `Answer`."""

    @abstractmethod
    def difference(self, source: Any, followup: Any) -> Difference: ...

    @abstractmethod
    def error(self, answer: Any, label: Any) -> float:
        """From 0 for a perfect answer to 1."""

    @abstractmethod
    def new_metric(self) -> Metric: ...

    @abstractmethod
    def fields(self) -> dict[str, pa.DataType]:
        """Those of the stored form that not every answer has."""

    def width_of(self, returned: Any) -> int:
        """The model's number of classes, or 0 if its answers do not tell."""
        return 0

    def loaded(self, label: Any) -> Any:
        """A label in the form of an answer."""
        return label

    def classes_in(self, answer: Any) -> np.ndarray:
        """One for each object that a reader would count."""
        return answer.present

    def shown(self, answer: Any) -> Any:
        """What a user of the model would get to see of it."""
        return answer

    def with_limits(self, limits: Mapping[str, Any]) -> Self:
        task: Any = self
        own = {key: value for key, value in limits.items() if key in vars(self)}
        super().with_limits({key: limits[key] for key in limits.keys() - own.keys()})
        return replace(task, **own)

    def decide(self, scores: Any) -> Any:
        return scores

    def _has_no_scores(self, *_: Any, **__: Any) -> NoReturn:
        raise MutamorphError(
            f"This step needs one row of scores an input, and {self.name} has none. It supports "
            "failures, comparison and ranking."
        )

    as_scores = probabilities = margins = fault_types = _has_no_scores

    def output_index(self, *_: Any) -> NoReturn:
        raise MutamorphError(f"expect: {self.name} has no direction to expect. Use only `swap`.")

    def expected(
        self, predictions: np.ndarray, expect: Expectation, classes: Sequence[str] | None
    ) -> np.ndarray:
        if classes is None:
            raise MutamorphError("`swap` needs the class names. Set data.classes")
        order = swapped_order(expect, classes)
        return _each(lambda one: one and one.relabelled(order), predictions)

    def differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _each(self.difference, first, second)

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _each(lambda *pair: bool(self.difference(*pair).changes), first, second).astype(bool)

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return _each(lambda label: label is not None, labels).astype(bool)

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        def error(answer: Any, label: Any) -> float:
            return np.nan if label is None else self.error(answer, self.loaded(label))

        return _each(error, predictions, labels).astype(float)

    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        metric = self.new_metric()
        for answer, label in zip(predictions, labels, strict=True):
            metric.add(answer, self.loaded(label))
        value, chance = metric.value() or 0.0, self._chance(metric)
        return Quality(value, chance, value < chance + self.least_quality)

    def _chance(self, metric: Any) -> float:
        return 0.0

    def as_column(self, values: np.ndarray) -> pa.Array:
        import pyarrow as pa

        reals = pa.list_(pa.float64())
        frame = {"size": pa.list_(pa.int32()), "extent": reals, "pixel": reals}
        kind = pa.struct(self.fields() | frame | {"view": pa.list_(reals)})
        return pa.array([one.stored() for one in values], kind)

    def as_labels(self, labels: np.ndarray) -> pa.Array:
        """Only their classes, as the user has the rest."""
        import pyarrow as pa

        return pa.array([one and one.present for one in labels], pa.list_(pa.int64()))

    def stored(self, value: Any) -> Any:
        return value.stored()

    def restored(self, value: Any, outputs: int = 0) -> Any:
        return self.answer.restored(value)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        counts = Counter(name_of(label, classes) for label in self._classes(value)).most_common()
        return ", ".join(f"{name} ({n})" if n > 1 else name for name, n in counts) or "nothing"

    def groups(self, values: pd.Series, classes: Sequence[str] | None) -> tuple[pd.Series, str]:
        names = values.map(
            lambda value: sorted({name_of(c, classes) for c in self._classes(value)})
        )
        return names.explode().fillna("nothing"), "class"

    def _classes(self, value: Any) -> np.ndarray:
        """Of a stored prediction or label."""
        return self.classes_in(self.restored(value)) if isinstance(value, Mapping) else value


def name_of(label: int, classes: Sequence[str] | None) -> str:
    """A detector may return numbers that nobody has named."""
    return classes[label] if classes and label < len(classes) else str(label)


def seen_by_model(shape: Sequence[int], size: tuple[int, int], **frame: Any) -> dict[str, Any]:
    """The fields of an `Answer` for a model that answers on a grid of `shape`."""
    left, top, right, bottom = frame.get("extent", Answer.extent)
    pixel = max((right - left) / shape[1], 1 / size[1]), max((bottom - top) / shape[0], 1 / size[0])
    return frame | {"size": size, "pixel": pixel}


def _each(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    return np.frompyfunc(function, len(arrays), 1)(*arrays)
