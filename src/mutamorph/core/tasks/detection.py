"""A box, a class and a score for each object in an image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mutamorph.core.dataset import objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes
from mutamorph.core.spatial.box_matching import box_difference, box_error
from mutamorph.core.spatial.changes import Difference
from mutamorph.core.spatial.metrics import MeanAveragePrecision
from mutamorph.core.tasks.spatial import SpatialTask, seen_by_model

if TYPE_CHECKING:
    import pyarrow as pa

LOWEST_THRESHOLD = 0.05
_SCORED = 100
"""The best of an image's boxes count for mAP, however low their scores."""
_KEYS = ("boxes", "labels", "scores")


@dataclass(frozen=True)
class Detection(SpatialTask):
    name = "detection"
    metric = "mAP"
    graded_error = "error (1 - F1)"
    answer = Boxes
    returns = "a list with a mapping of `boxes`, `labels` and `scores` for each image"
    least_quality = 0.01
    thresholds: tuple[float, float] = (0.25, 0.5)
    min_iou: float = 0.5

    def recognises(self, returned: Any) -> bool:
        is_list = isinstance(returned, list | tuple) and len(returned) > 0
        return is_list and all(isinstance(one, Mapping) and "boxes" in one for one in returned)

    def decode(self, returned: Any, shape: Sequence[int], **frame: Any) -> list[Boxes]:
        frame = seen_by_model(shape[2:], **frame)
        left, top, right, bottom = frame["extent"]
        pixels = np.array(frame["size"][::-1] * 2)
        scale = pixels * ([(right - left) / shape[3], (bottom - top) / shape[2]] * 2)
        answers = []
        for boxes, labels, scores in map(_checked, returned):
            order = np.argsort(-scores, kind="stable")
            order = order[: max(_SCORED, int((scores >= LOWEST_THRESHOLD).sum()))]
            boxes = (boxes[order] * scale + pixels * ([left, top] * 2)).astype(np.float32)
            answers.append(Boxes(boxes=boxes, labels=labels[order], scores=scores[order], **frame))
        return answers

    def difference(self, source: Boxes, followup: Boxes) -> Difference:
        return box_difference(source, followup, self.thresholds, self.min_iou)

    def error(self, answer: Boxes, label: Boxes) -> float:
        return box_error(answer, label, self.thresholds[1], self.min_iou)

    def new_metric(self) -> MeanAveragePrecision:
        return MeanAveragePrecision()

    def classes_in(self, answer: Boxes) -> np.ndarray:
        return self.shown(answer).labels

    def shown(self, answer: Boxes) -> Boxes:
        return answer.take(answer.scores >= np.float32(self.thresholds[1]))

    def brief(self, predictions: np.ndarray) -> np.ndarray:
        low = np.float32(self.thresholds[0])
        return objects([one.take(one.scores >= low) for one in predictions])

    def fields(self) -> dict[str, pa.DataType]:
        import pyarrow as pa

        kinds = pa.list_(pa.float32()), pa.int32(), pa.float32()
        return dict(zip(_KEYS, map(pa.list_, kinds), strict=True))


def _checked(found: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    import torch

    if missing := [key for key in _KEYS if key not in found]:
        raise MutamorphError(f"The model returned no `{missing[0]}`. Return {Detection.returns}.")
    try:
        boxes, labels, scores = (
            torch.as_tensor(found[key], dtype=torch.float64).numpy(force=True) for key in _KEYS
        )
        boxes, labels, scores = boxes.reshape(scores.size, 4), labels.reshape(-1), scores.ravel()
        labels = labels.reshape(scores.shape)
    except (TypeError, ValueError, RuntimeError):
        raise MutamorphError(
            "The model's `boxes`, `labels` and `scores` do not fit. Return four numbers, a class "
            "number and a score for each object."
        ) from None
    if not all(np.isfinite(values).all() for values in (boxes, labels, scores)):
        raise MutamorphError("The model returned NaN or infinity. See which of its steps fails.")
    if ((scores < 0) | (scores > 1.001) | (labels < 0) | (labels % 1 != 0)).any():
        raise MutamorphError("Return `scores` from 0 to 1, and `labels` as class numbers from 0.")
    # Untrained boxes with low scores may be anything.
    likely = boxes[scores >= LOWEST_THRESHOLD]
    is_in_shares = len(likely) and 0 < np.abs(likely).max() < 1.5 and (likely % 1 != 0).any()
    if is_in_shares or (likely[:, 2:] < likely[:, :2] - 1).any():
        box = likely[(likely[:, 2:] - likely[:, :2]).min(1).argmin()].round(2).tolist()
        raise MutamorphError(
            f"The model returned the box {box}. Return left, top, right and bottom, in the pixels "
            "of the images that it gets."
        )
    return boxes, labels.astype(np.int32), scores.astype(np.float32)
