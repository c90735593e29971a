"""How the model does on the unchanged inputs: a wrong setup shows here first."""

from typing import Any

import numpy as np

from mutamorph.subjects.tasks import Task

_SETUP = (
    "Check `preprocess` (normalisation may be missing, or applied twice), the weights and the "
    "order of the classes before you trust the failures."
)
_SKILL = 0.1


def clean_performance(
    task: Task, predictions: np.ndarray, labels: np.ndarray | None, outputs: int
) -> dict[str, Any]:
    """`labelled`, `metric` and its `value`, and a `warning` if the model looks like guessing."""
    known = np.zeros(len(predictions), bool) if labels is None else task.is_labelled(labels)
    is_stuck = len(predictions) >= 20 and (predictions == predictions[0]).all()
    stuck = f"The model gives every input the same answer. {_SETUP}" if is_stuck else None
    if labels is None or not known.any():
        return {"labelled": 0, "metric": None, "value": None, "warning": stuck}
    predictions, labels = predictions[known], labels[known]
    errors = task.errors(predictions, labels).mean()
    if task.name == "regression":
        guessing = task.errors(np.median(labels, axis=0), labels).mean()
        metric, value, is_poor = (
            "mean absolute error",
            errors,
            errors > guessing * (1 - _SKILL / 2) > 0,
        )
    else:
        metric, value, guessing = "accuracy", 1 - errors, 1 / outputs
        if task.name == "multilabel":
            metric, guessing = "F1", labels.mean()
            value = 2 * (predictions & labels).sum() / max(1, predictions.sum() + labels.sum())
        is_poor = value < guessing + _SKILL * (1 - guessing)
    warning = f"Clean {metric} is {value:.3g}, near chance ({guessing:.3g}). {_SETUP}"
    return {
        "labelled": int(known.sum()),
        "metric": metric,
        "value": float(value),
        "warning": warning if is_poor else stuck if errors else None,
    }
