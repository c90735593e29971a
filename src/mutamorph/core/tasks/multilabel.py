"""Any number of classes for each input.

Labels are booleans, or int8 with `NO_CLASS` where a class counts as neither present nor absent.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mutamorph.core.tasks.base import (
    NO_CLASS,
    SKILL,
    Quality,
    Task,
    informedness,
    log_odds,
    pair_ids,
    swapped_order,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

    from mutamorph.core.expectation import Expectation

_CERTAIN = 1e4


class Multilabel(Task):
    name = "multilabel"
    metric = "F1"
    usual_loss = "binary_cross_entropy"

    def as_scores(self, outputs: Tensor, are_probabilities: bool) -> Tensor:
        return log_odds(outputs) if are_probabilities else outputs

    def decide(self, scores: Tensor) -> Tensor:
        return scores > 0

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.sigmoid()

    def confidence(self, scores: Tensor) -> Tensor:
        """That of the least certain class."""
        return scores.abs().amin(-1).sigmoid()

    def expected(
        self, predictions: np.ndarray, expect: Expectation, classes: Sequence[str] | None
    ) -> np.ndarray:
        return predictions[..., swapped_order(expect, classes)]

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        differ = first != second
        if np.result_type(first, second) != np.bool_:
            differ &= (first != NO_CLASS) & (second != NO_CLASS)
        return np.any(differ, axis=-1)

    def margins(self, scores: Tensor, expected: Tensor, *, squash: bool = False) -> Tensor:
        margins = scores.where(expected.bool(), -scores)
        if expected.is_signed():
            margins = margins.where(expected != NO_CLASS, _CERTAIN)
        margins = margins.amin(-1)
        return (margins / 2).tanh() if squash else margins

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        return pair_ids(np.packbits(source, axis=-1), np.packbits(followup, axis=-1))

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.any(labels != NO_CLASS, axis=-1)

    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        predictions, labels = predictions & (labels != NO_CLASS), labels > 0
        predicted, hits, present = (v.sum(0) for v in (predictions, predictions & labels, labels))
        both = max(1, predicted.sum() + present.sum())
        value, chance = 2 * hits.sum() / both, 2 * predicted @ present / len(labels) / both
        is_poor = value < SKILL or informedness(predicted, hits, present, len(labels)) < SKILL
        return Quality(float(value), float(chance), bool(is_poor))

    def as_column(self, values: np.ndarray) -> pa.Array:
        import pyarrow as pa

        present = values > 0
        offsets = np.concatenate([[0], present.sum(1).cumsum()]).astype(np.int32)
        unlabelled = pa.array(~self.is_labelled(values))
        return pa.ListArray.from_arrays(offsets, np.nonzero(present)[1], mask=unlabelled)

    def as_names(self, column: pa.Array, classes: Sequence[str] | None) -> pa.Array:
        import pyarrow as pa

        names = pa.array(classes, pa.string()).take(column.values)
        return pa.ListArray.from_arrays(column.offsets, names)

    def stored(self, value: np.ndarray) -> Any:
        return np.flatnonzero(value > 0)

    def restored(self, value: Any, outputs: int) -> np.ndarray:
        return np.isin(np.arange(outputs), value)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return ", ".join(classes[int(i)] if classes else str(int(i)) for i in value) or "nothing"

    def describe_change(self, wanted: Any, found: Any, classes: Sequence[str] | None) -> list[str]:
        changes = {"loses": set(wanted) - set(found), "gains": set(found) - set(wanted)}
        return [f"{verb} {self.describe([i], classes)}" for verb in changes for i in changes[verb]]
