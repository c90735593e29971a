"""Any number of classes for each input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mutamorph.core.tasks.base import (
    SKILL,
    Quality,
    Task,
    informedness,
    log_odds,
    pair_ids,
    swapped_order,
)

if TYPE_CHECKING:
    from torch import Tensor

    from mutamorph.core.expectation import Expectation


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
        return np.any(first != second, axis=-1)

    def margins(self, scores: Tensor, expected: Tensor, *, squash: bool = False) -> Tensor:
        margins = scores.where(expected.bool(), -scores).amin(-1)
        return (margins / 2).tanh() if squash else margins

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        return pair_ids(np.packbits(source, axis=-1), np.packbits(followup, axis=-1))

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return np.ones(labels.shape[:-1], bool)

    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        predicted, hits, present = (v.sum(0) for v in (predictions, predictions & labels, labels))
        both = max(1, predicted.sum() + present.sum())
        value, chance = 2 * hits.sum() / both, 2 * predicted @ present / len(labels) / both
        is_poor = value < SKILL or informedness(predicted, hits, present, len(labels)) < SKILL
        return Quality(float(value), float(chance), bool(is_poor))

    def as_column(self, values: np.ndarray) -> pa.Array:
        offsets = np.concatenate([[0], values.sum(1).cumsum()]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, np.nonzero(values)[1])

    def as_names(self, column: pa.Array, classes: Sequence[str] | None) -> pa.Array:
        import pyarrow as pa

        names = pa.array(classes, pa.string()).take(column.values)
        return pa.ListArray.from_arrays(column.offsets, names)

    def stored(self, value: np.ndarray) -> Any:
        return np.flatnonzero(value)

    def restored(self, value: Any, outputs: int) -> np.ndarray:
        return np.isin(np.arange(outputs), value)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return ", ".join(classes[int(i)] if classes else str(int(i)) for i in value) or "nothing"

    def describe_change(self, wanted: Any, found: Any, classes: Sequence[str] | None) -> list[str]:
        changes = {"loses": set(wanted) - set(found), "gains": set(found) - set(wanted)}
        return [f"{verb} {self.describe([i], classes)}" for verb in changes for i in changes[verb]]
