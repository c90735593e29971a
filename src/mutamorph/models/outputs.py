"""From whatever a network returns to one row of scores an input."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.core.tasks.table import TASKS

Output = int | str | None
"""A position or a name among several outputs."""
_SCORES = re.compile(r"(\w+_)?(logits?|scores?|probs?|probability|probabilities)", re.IGNORECASE)
_AUXILIARY = re.compile(r"aux(iliary)?(?![a-z]).*", re.IGNORECASE)


def as_rows(returned: Any, output: Output, count: int) -> Tensor:
    if named := _named(returned):
        returned = named[_key(named, output)]
    if not isinstance(returned, Tensor):
        raise MutamorphError(f"The model returned a {type(returned).__name__}. Return a tensor.")
    if count == 1 and returned.ndim < 2:
        returned = returned.reshape(1, -1)  # `squeeze()` also removes a batch of one.
    if not _has_rows(returned, count):
        raise MutamorphError(
            f"The model returned shape {tuple(returned.shape)} for {count} inputs. Return one row "
            f"of scores an input: ({count}, outputs)."
        )
    if not returned.is_floating_point():
        raise MutamorphError(f"The model returned {returned.dtype}. Return scores, not classes.")
    return returned.reshape(count, -1).float()


def picked(returned: Any, output: Output) -> Any:
    """All that the network returned, unless the user has chosen a part."""
    named = {} if output is None else _named(returned)
    return named[_key(named, output)] if named else returned


def check_task(returned: Any, task: Task) -> None:
    """Names the right task for a detector or a segmenter, and for what is neither."""
    spatial = (own for own in TASKS.values() if isinstance(own, SpatialTask))
    found = next((own for own in spatial if own.recognises(returned)), None)
    if found and found.name != task.name:
        raise MutamorphError(f"The model returns what `task: {found.name}` takes. Set that.")
    if not found and isinstance(task, SpatialTask):
        shape = getattr(returned, "shape", None)
        what = f"shape {tuple(shape)}" if shape else f"a {type(returned).__name__}"
        raise MutamorphError(
            f"The model returned {what}. For `task: {task.name}` return {task.returns}. For one "
            "row of scores an image, set `task` to classification, multilabel or regression."
        )


def find_output(
    returned: Any, written: Output, count: int, width: int | None, hidden: Sequence[Tensor]
) -> Output:
    """The output that holds the scores. `width` is the number of classes or targets, if that is
    known, and `hidden` is what entered the last dense layer."""
    named = _named(returned)
    if written is not None:
        return _key(named or {0: returned}, written)
    _refuse_top_scores(named)
    rows = {
        key: value.reshape(count, -1)
        for key, value in named.items()
        if isinstance(value, Tensor) and value.is_floating_point() and _has_rows(value, count)
    }
    if len(rows) < 2 or "logits" in rows:
        return "logits" if "logits" in rows else next(iter(rows), None)
    narrowest = min(values.shape[1] for values in rows.values())

    def is_hidden(key: int | str) -> bool:
        return rows[key].shape[1] > narrowest and any(
            layer.numel() == rows[key].numel() and torch.equal(layer.reshape(count, -1), rows[key])
            for layer in hidden
        )

    keys = [key for key in rows if not is_hidden(key)]
    keys = [key for key in keys if not _AUXILIARY.fullmatch(str(key))] or keys
    keys = [key for key in keys if rows[key].shape[1] == width] or keys
    keys = [key for key in keys if _SCORES.fullmatch(str(key))] or keys
    # A tuple has its main output first. A mapping's order says nothing.
    is_alike = _is_as_wide if isinstance(returned, tuple | list) else _say_the_same
    if all(is_alike(rows[keys[0]], rows[key]) for key in keys):
        return keys[0]
    choices = some(f"{key!r} ({rows[key].shape[1]} values)" for key in rows)
    raise MutamorphError(
        f"The model returns several outputs that could be its scores: {choices}. Set model.output "
        "to one. In a Python call, pass {'source': model, 'output': ...} as the model."
    )


def _refuse_top_scores(named: Mapping[Any, Any]) -> None:
    """Sorted scores beside their classes, as from `topk`, would always answer class 0."""
    tensors = [value for value in named.values() if isinstance(value, Tensor)]
    if len(tensors) == 2 and tensors[0].shape == tensors[1].shape and tensors[0].ndim == 2:
        scores, classes = sorted(tensors, key=Tensor.is_floating_point, reverse=True)
        is_sorted = scores.shape[1] > 1 and bool((scores[:, :-1] >= scores[:, 1:]).all())
        if is_sorted and classes.dtype == torch.int64 and classes.max() > 1:
            raise MutamorphError(
                "The model returns its top scores and their classes. Return a score for every "
                "class, in the classes' order."
            )


def _is_as_wide(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape


def _say_the_same(first: Tensor, second: Tensor) -> bool:
    """As logits and their probabilities do."""
    first, second = first.float(), second.float()
    return first.shape == second.shape and any(
        torch.allclose(form, other, atol=0.01)
        for one, other in ((first, second), (second, first))
        for form in (one, one.sigmoid(), one.softmax(1), one.log_softmax(1))
    )


def _named(returned: Any) -> Mapping[Any, Any]:
    if hasattr(returned, "_asdict"):
        return returned._asdict()
    if isinstance(returned, tuple | list):
        return dict(enumerate(returned))
    return returned if isinstance(returned, Mapping) else {}


def _key(named: Mapping[Any, Any], output: Output) -> Any:
    """Without a choice, the first: a network in training may return more than it did before."""
    if output in named:
        return output
    if output is None:
        return "logits" if "logits" in named else next(iter(named))
    if isinstance(output, int) and output < len(named):
        return list(named)[output]
    raise MutamorphError(
        f"model.output: the model has no output {output!r}. Choose from {some(map(repr, named))}."
    )


def _has_rows(values: Tensor, count: int) -> bool:
    return values.shape[:1] == (count,) and sum(size > 1 for size in values.shape[1:]) <= 1
