"""One class for each input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mutamorph.core.tasks.base import (
    NO_CLASS,
    SKILL,
    TINY,
    TYPE_BITS,
    Quality,
    Task,
    informedness,
    log_odds,
    swapped_order,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

    from mutamorph.core.expectation import Expectation


_LUCK = 0.01
_ROUNDING = 5e-7


class Classification(Task):
    name = "classification"
    metric = "accuracy"
    usual_loss = "cross_entropy"
    is_exclusive = True

    def as_scores(self, outputs: Tensor, are_probabilities: bool) -> Tensor:
        import torch

        if outputs.shape[1] > 1:
            return outputs.clamp(min=TINY).log() if are_probabilities else outputs
        positive = log_odds(outputs) if are_probabilities else outputs
        return torch.cat([torch.zeros_like(positive), positive], 1)

    def decide(self, scores: Tensor) -> Tensor:
        return scores.argmax(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def confidence(self, scores: Tensor) -> Tensor:
        return (scores - scores.amax(-1, keepdim=True)).exp_().sum(-1).reciprocal_()

    def watched(self, scores: Tensor, outputs: list[int]) -> Tensor:
        exact = scores.double()
        total = exact.logsumexp(-1, keepdim=True)
        # A model's own probabilities stay as they are, although they add up to 1 only nearly.
        return (exact[:, outputs] - total * (total.abs() > _ROUNDING)).exp().to(scores.dtype)

    def expected(
        self, predictions: np.ndarray, expect: Expectation, classes: Sequence[str] | None
    ) -> np.ndarray:
        return swapped_order(expect, classes)[predictions]

    def disagree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first != second

    def margins(self, scores: Tensor, expected: Tensor, *, squash: bool = False) -> Tensor:
        values = scores.softmax(-1) if squash else scores
        index = expected.long()[..., None].expand(*scores.shape[:-1], 1)
        return values.gather(-1, index)[..., 0] - values.scatter(-1, index, -np.inf).amax(-1)

    def fault_types(self, source: np.ndarray, followup: np.ndarray) -> np.ndarray:
        return (source.astype(np.int64) << TYPE_BITS // 2) | followup

    def is_labelled(self, labels: np.ndarray) -> np.ndarray:
        return labels != NO_CLASS

    def quality(self, predictions: np.ndarray, labels: np.ndarray, outputs: int) -> Quality:
        from scipy.special import bdtrc

        right, total = labels[predictions == labels], len(labels)
        predicted, hits, present = (
            np.bincount(values, minlength=outputs) for values in (predictions, right, labels)
        )
        accuracy, chance = len(right) / total, 1 / outputs
        if (present > 0).sum() > 1 and informedness(predicted, hits, present, total) < SKILL:
            return Quality(accuracy, max(chance, float(predicted @ present) / total**2), True)
        skill = (accuracy - chance) / (1 - chance)
        may_be_luck = skill < 0.5 and bdtrc(len(right) - 1, total, chance) > _LUCK
        return Quality(accuracy, chance, bool(skill < SKILL or may_be_luck))

    def as_column(self, values: np.ndarray) -> pa.Array:
        import pyarrow as pa

        return pa.array(values, mask=values == NO_CLASS)

    def as_names(self, column: pa.Array, classes: Sequence[str] | None) -> pa.Array:
        import pyarrow as pa

        return pa.array(classes, pa.string()).take(column)

    def describe(self, value: Any, classes: Sequence[str] | None) -> str:
        return classes[int(value)] if classes else str(int(value))

    def describe_change(self, wanted: Any, found: Any, classes: Sequence[str] | None) -> list[str]:
        return [f"{self.describe(wanted, classes)} → {self.describe(found, classes)}"]
