"""Finds out what an estimator or a function answers with: probabilities, scores or classes."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.class_names import class_name, may_mean_no_label
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.tasks.base import Task
from mutamorph.models.estimators import Estimator, EstimatorModel

logger = logging.getLogger(__name__)
_SAMPLES = {"table": 500, "text": 32}
_ROUNDING = 1e-3
_MOST_CLASSES = 10_000


def estimator_model(
    estimator: Estimator, task: Task, data: Dataset, listed: list[str] | None, outputs: str
) -> EstimatorModel:
    estimator.meet(data.columns)
    target = estimator.target
    size = min(len(data), _SAMPLES[data.modality])
    sample = data.items[np.linspace(0, len(data) - 1, size).astype(int)]
    predict = getattr(target, "predict", target if callable(target) else None)
    proba = getattr(target, "predict_proba", None) if task.has_classes or not predict else None
    own = getattr(estimator.owner, "classes_", None) if task.is_exclusive else None
    classes = None if own is None else list(map(class_name, own))
    if classes and listed and listed != classes and set(listed) == set(classes):
        raise MutamorphError(f"The model's classes are in the order {some(classes)}. List none.")
    estimator.method, estimator.decisions = proba or predict or target, None
    first = estimator.ask(estimator.method, sample)
    if isinstance(first, pd.DataFrame) and task.has_classes and first.shape[1] > 1:
        classes = list(map(class_name, first.columns))
    found = np.asarray(first).reshape(size, -1)
    decides = task.is_exclusive and not proba and _are_classes(found, classes)
    if proba and predict and task.is_exclusive and found.shape[1] > 1:
        chosen = np.asarray(estimator.ask(predict, sample)).ravel()
        if len(chosen) == size and _are_classes(chosen[:, None], classes):
            names = list(map(class_name, chosen))
            classes = classes or _named_by(names, found)
            if _decides_otherwise(estimator.owner, names, found, classes):
                logger.warning(
                    "The model's `predict` does not always take its most probable class, so only "
                    "its decisions are tested. Pass its `predict_proba` to test that."
                )
                estimator.method, decides = predict, True
    if decides:
        classes = estimator.decisions = classes or _answered(estimator, data, listed)
    answers = estimator(sample) if decides and proba else estimator.as_outputs(found)
    _check_repeatable(estimator, sample, answers.numpy())
    is_bounded = bool(((answers >= 0) & (answers <= 1)).all())
    if task.is_exclusive and answers.shape[1] > 1:
        is_bounded &= bool((answers.sum(1) - 1).abs().max() < _ROUNDING)
    is_probability = decides or outputs == "probabilities" or (outputs == "auto" and is_bounded)
    has_scores = not (decides or (task.has_classes and found.dtype.kind != "f"))
    model = EstimatorModel(
        estimator,
        task,
        data.modality,
        classes=classes,
        gives_probabilities=task.has_classes and is_probability,
        capabilities=frozenset(["scores"] if has_scores else []),
        has_one_output=answers.shape[1] == 1 and not (classes or proba or estimator.task),
    )
    return replace(model, width=model.as_scores(answers).shape[1])


def _are_classes(found: np.ndarray, classes: list[str] | None) -> bool:
    if found.shape[1] > 1 or found.dtype.kind != "f":
        return found.shape[1] == 1
    if classes:
        return set(map(class_name, found[:, 0])) <= set(classes)
    return bool((found % 1 == 0).all() and np.abs(found).max() > 1)


def _named_by(chosen: list[str], probabilities: np.ndarray) -> list[str]:
    """Each output's name is the decision where it is highest, or its position if it never is."""
    surest = probabilities.argmax(0)
    return [
        chosen[row] if probabilities[row].argmax() == index else str(index)
        for index, row in enumerate(surest)
    ]


def _decides_otherwise(
    owner: Any, chosen: list[str], found: np.ndarray, classes: list[str]
) -> bool:
    """As with a tuned threshold, which a sample may be too small to show."""
    last = owner.steps[-1][1] if hasattr(owner, "steps") else owner
    if type(last).__name__ in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        return True
    if not set(chosen) <= set(classes):
        return False
    own = found[np.arange(len(found)), list(map(classes.index, chosen))]
    return bool((own < found.max(1)).any())


def _answered(estimator: Estimator, data: Dataset, listed: list[str] | None) -> list[str]:
    """The classes of a function that does not list them, from its answers and the labels."""
    parts = np.array_split(data.items, -(-len(data) // 2**16))
    found = np.concatenate([np.ravel(estimator.ask(estimator.method, part)) for part in parts])
    if found.dtype == bool:
        return ["False", "True"]
    names = set(map(class_name, pd.unique(found)))
    if listed and names <= set(listed):
        return listed
    labels = {name for name in data.classes or () if not may_mean_no_label(name)}
    if len(names) > _MOST_CLASSES:
        raise MutamorphError(f"The model gives {len(names):,} answers. Set `task` to regression.")
    if not all(map(str.isdecimal, names)):
        known = set(map(str.casefold, names))
        return sorted(names | {n for n in labels if not (n.casefold() in known or n.isdecimal())})
    numbers = {*map(int, names), *(int(name) for name in labels if name.isdecimal())}
    if listed or numbers <= {0, 1}:
        numbers |= set(range(len(listed or "01")))
    return list(map(str, sorted(numbers)))


def _check_repeatable(estimator: Estimator, sample: np.ndarray, answers: np.ndarray) -> None:
    half = -(-len(sample) // 2)
    again = estimator(sample[:half]).numpy()
    scale = np.abs(answers[np.isfinite(answers)]).max(initial=0)
    if not np.allclose(again, answers[:half], 0, _ROUNDING * scale, equal_nan=True):
        raise MutamorphError(
            "The model gave two answers for the same input, so a changed answer would say nothing. "
            "Switch off what is random in it, and let no step work across its inputs."
        )
