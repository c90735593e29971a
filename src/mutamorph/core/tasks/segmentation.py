"""A class for each pixel of an image."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Mask, MaskLabel
from mutamorph.core.spatial.changes import Difference
from mutamorph.core.spatial.mask_matching import confusions, mask_difference
from mutamorph.core.spatial.metrics import MeanIou
from mutamorph.core.tasks.base import log_odds
from mutamorph.core.tasks.spatial import SpatialTask, seen_by_model

if TYPE_CHECKING:
    import pyarrow as pa
    from torch import Tensor

_SAMPLED_SIDE = 48
"""Mean probabilities come from about this many pixels a side."""
_MOST_CLASSES = 2**15 - 2
_HALVES = slice(1, None), slice(-1)


@dataclass(frozen=True)
class Segmentation(SpatialTask):
    name = "segmentation"
    metric = "mIoU"
    graded_error = "error (1 - mean IoU)"
    answer = Mask
    returns = "class scores of shape (images, classes, height, width), also under `out`"
    least_quality = 0.005
    min_iou: float = 0.5

    def recognises(self, returned: Any) -> bool:
        shape = getattr(_scores_in(returned), "shape", ())
        return len(shape) in (3, 4) and min(shape[-2:]) > 1

    def width_of(self, returned: Any) -> int:
        scores = _scores_in(returned)
        return max(2, scores.shape[1] * (scores.ndim == 4)) * scores.is_floating_point()

    def decode(self, returned: Any, shape: Sequence[int], **frame: Any) -> list[Mask]:
        """Coarse scores are enlarged to the model's input, as the libraries do."""
        import torch

        scores = _checked(_scores_in(returned), shape)
        frame = seen_by_model(scores.shape[-2:], **frame)
        if not scores.is_floating_point():
            return [Mask.of(one, **frame) for one in scores.numpy(force=True)]
        step = max(1, min(scores.shape[2:]) // _SAMPLED_SIDE)
        sample, is_probability = _sample(scores, step)
        sure, sampled = sample.max(1)
        if scores.shape[1] == 1:
            scores = torch.cat([torch.full_like(scores, is_probability / 2), scores], 1)
        if scores.shape[2:].numel() < shape[2] * shape[3]:
            classes = _best_enlarged(scores, tuple(shape[2:]))
        else:
            classes = _best(scores, sampled.unique().tolist())
        masks = [Mask.of(one, **frame) for one in classes.numpy(force=True)]
        rows = (own.flatten(1).numpy(force=True) for own in (sure, sampled))
        return list(map(_with_scores, masks, *rows))

    def difference(self, source: Mask, followup: Mask) -> Difference:
        return mask_difference(source, followup, self.min_iou)

    def error(self, answer: Mask, label: Mask) -> float:
        """One less the mean IoU of the image's classes."""
        wanted, found, counts = confusions(answer, label).T
        if not len(counts):
            return 0.0
        size = max(wanted.max(), found.max()) + 1
        shared = np.bincount(wanted, counts * (wanted == found), size)
        either = np.bincount(wanted, counts, size) + np.bincount(found, counts, size) - shared
        return float(1 - (shared[either > 0] / either[either > 0]).mean())

    def new_metric(self) -> MeanIou:
        return MeanIou()

    def loaded(self, label: MaskLabel) -> Mask:
        return label.load()

    def _chance(self, metric: MeanIou) -> float:
        """That of always answering with the commonest class."""
        pixels: Counter[int] = Counter()
        for (wanted, _), count in metric.pixels.items():
            pixels[wanted] += count
        classes = {label for pair in metric.pixels for label in pair}
        return max(pixels.values()) / pixels.total() / len(classes) if len(pixels) > 1 else 0.0

    def fields(self) -> dict[str, pa.DataType]:
        import pyarrow as pa

        kinds = {"shape": pa.int32(), "labels": pa.int16(), "runs": pa.int32()}
        return {key: pa.list_(kind) for key, kind in (kinds | {"scores": pa.float32()}).items()}


def _scores_in(returned: Any) -> Any:
    if isinstance(returned, Mapping):
        return returned.get("out", returned.get("logits"))
    # ONNX gives a list of outputs, and deep supervision the final one first.
    is_several = isinstance(returned, list | tuple) and getattr(returned[0], "ndim", 0) == 4
    return returned[0] if is_several else returned


def _checked(scores: Tensor, shape: Sequence[int]) -> Tensor:
    import torch

    if scores.is_floating_point():
        scores = (scores[:, None] if scores.ndim == 3 else scores).float()
        if scores.sum().isnan() and scores.isnan().any():
            raise MutamorphError("The model returned NaN. See which of its steps fails.")
    elif scores.ndim == 4:
        scores = scores[:, 0] if scores.shape[1] == 1 else scores.float()
    stretch = scores.shape[-1] * shape[2] / (scores.shape[-2] * shape[3])
    is_last = scores.ndim == 4 and scores.shape[1:3] == tuple(shape[2:]) != scores.shape[2:]
    if is_last or not 0.1 < stretch < 10:
        raise MutamorphError(
            f"The model returned shape {tuple(scores.shape)} for images of shape {tuple(shape)}. "
            f"Return {Segmentation.returns}."
        )
    if not scores.is_floating_point():
        scores = scores.to(torch.int32)
        if scores.min() < 0 or scores.max() > _MOST_CLASSES:
            raise MutamorphError(f"Return classes from 0 to {_MOST_CLASSES:,}, or their scores.")
    return scores


def _sample(scores: Tensor, step: int) -> tuple[Tensor, bool]:
    """The probabilities of some pixels, and whether the scores are probabilities already."""
    import torch

    sample = scores[..., ::step, ::step]
    is_probability = bool(sample.min() >= 0 and sample.max() <= 1)
    if scores.shape[1] == 1:
        odds = log_odds(sample) if is_probability else sample
        return torch.cat([-odds, odds], 1).sigmoid(), is_probability
    is_probability = is_probability and bool((sample.sum(1) - 1).abs().max() < 0.02)
    return sample if is_probability else sample.softmax(1), is_probability


def _best(scores: Tensor, likely: Sequence[int]) -> Tensor:
    """`argmax`, which is several times faster if the `likely` classes take nearly all pixels."""
    import torch

    top = scores.amax(1)
    classes = torch.full_like(top, -1, dtype=torch.int16)
    for label in reversed(likely):
        classes.masked_fill_(scores[:, label] == top, label)
    if classes.min() < 0:
        rest = (classes < 0).nonzero(as_tuple=True)
        classes[rest] = scores.permute(0, 2, 3, 1)[rest].argmax(1).short()
    return classes


def _best_enlarged(scores: Tensor, size: tuple[int, ...]) -> Tensor:
    """Only those classes are enlarged that could win somewhere between four coarse pixels."""
    import torch
    from torch.nn import functional

    quarters = [scores[..., rows, columns] for rows in _HALVES for columns in _HALVES]
    most, least = (reduce(choose, quarters) for choose in (torch.maximum, torch.minimum))
    kept = (most >= least.amax(1, keepdim=True)).sum((0, 2, 3)).nonzero()[:, 0]
    enlarged = functional.interpolate(scores[:, kept].contiguous(), size, mode="bilinear")
    return kept.short()[_best(enlarged, range(len(kept))).long()]


def _with_scores(mask: Mask, sure: np.ndarray, sampled: np.ndarray) -> Mask:
    size = int(mask.present.max()) + 1
    sums, counts = (np.bincount(sampled, own, size)[mask.present] for own in (sure, None))
    means = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
    return replace(mask, scores=means.astype(np.float32))
