"""How a model does on the unchanged inputs: a wrong setup shows here first."""

from typing import Any

import numpy as np

from mutamorph.core.tasks.base import Task

_SETUP = (
    "Check the weights, `preprocess` (normalisation may be missing, or applied twice) and the "
    "order of the classes"
)


def clean_performance(
    task: Task, predictions: np.ndarray, labels: np.ndarray | None, outputs: int
) -> dict[str, Any]:
    """`labelled`, `metric` and its `value`, and a `warning` if the model may be guessing.

    A model that ignores its input never fails a relation, so the warning also stops the gate.
    """
    clean: dict[str, Any] = {"labelled": 0, "metric": None, "value": None, "warning": None}
    if not task.disagree(predictions[:1], predictions).any():
        within = "" if task.has_classes else ", within `tolerance`"
        within += ", or no box that reaches `thresholds`" * ("thresholds" in vars(task))
        clean["warning"] = (
            f"The model gives every input the same answer{within}. {_SETUP}, or add inputs that "
            "should get another answer."
        )
    if labels is not None and (known := task.is_labelled(labels)).any():
        quality = task.quality(predictions[known], labels[known], outputs)
        clean |= {"labelled": int(known.sum()), "metric": task.metric, "value": quality.value}
        if quality.is_near_chance and not clean["warning"]:
            clean["warning"] = (
                f"Clean {task.metric} is {quality.value:.3g} on {known.sum():,} inputs, near "
                f"chance ({quality.chance:.3g}). {_SETUP} before you trust the failures."
            )
    return clean
