"""Two models on the same follow-ups: which failures are new, and which are fixed."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.class_names import short_name
from mutamorph.core.clean import clean_performance
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.paired import paired_test
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.core.verdict import FAILURES_LEVEL, overall, with_tests
from mutamorph.data.classes import with_output_labels
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.grids import Measurements
from mutamorph.stages.compare.result import Comparison
from mutamorph.stages.failures.result import Failures
from mutamorph.tables import ResultTable, growing_table

_COUNTS = ("failures", "baseline_failures", "new", "fixed", "baseline_tested")


def compare_models(
    name: str,
    data: Dataset,
    found: Failures,
    measured: Measurements,
    baseline: Measurements,
    spill: Path | None = None,
) -> Comparison:
    """The threshold and tolerance of `found` hold for both. Pairs stream to the folder `spill`.

    Each model is held to its own answer on the source, so their classes may differ in order.
    """
    own, task = found.criteria, found.criteria.task
    rival = Criteria(task, own.relations, baseline.classes, own.threshold)
    by_source = np.zeros((len(_COUNTS), len(data)), np.int64)
    by_relation = np.zeros((len(_COUNTS), own.tree.size), np.int64)
    answers, names = [], pa.array(own.tree.names)
    outcomes = zip(own.outcomes(measured.blocks), rival.outcomes(baseline.blocks), strict=True)
    with (
        growing_table(spill and spill / "new.parquet") as (add_new, all_new),
        growing_table(spill and spill / "fixed.parquet") as (add_fixed, all_fixed),
    ):
        for now, before in outcomes:
            if not task.has_classes and now.predictions.shape != before.predictions.shape:
                raise MutamorphError(
                    f"The baseline '{name}' has another number of outputs than the model, so one "
                    "tolerance cannot judge both. Name a model for the same task."
                )
            new, fixed = now.failed & ~before.failed, before.failed & ~now.failed
            for row, grid in enumerate((now.failed, before.failed, new, fixed, before.tested)):
                by_source[row, now.sources] = grid.sum(1)
                by_relation[row] += grid.sum(0)
            add_new(_pairs(task, names, new, now, before))
            add_fixed(_pairs(task, names, fixed, now, before))
            answers.append([model.predictions[:, 0].copy() for model in (now, before)])
    counts = {key: values[1:] for key, values in zip(_COUNTS, by_relation, strict=True)}
    relations = with_tests(
        found.relations.frame[["relation", "strength", "pairs", "tested"]].assign(**counts)
    )
    predictions, rival_predictions = map(np.concatenate, zip(*answers, strict=True))
    _, errors = _clean(own, data, predictions)
    clean, rival_errors = _clean(rival, data, rival_predictions)
    notes = {
        "clean": found.notes["clean"],
        "baseline_clean": clean,
        "baseline_classes": rival.classes and [short_name(name) for name in rival.classes],
    }
    guesses = [bool(model["warning"]) for model in (found.notes["clean"], clean)]
    lost = errors - rival_errors if len(errors) else None
    notes |= overall(by_source[0] - by_source[1], lost, relations, guesses)
    if isinstance(task, SpatialTask) and lost is None and notes["verdict"] != "worse":
        notes |= _by_objects(task, predictions, rival_predictions)
    sources = {
        "source": np.arange(len(data)),
        "baseline_prediction": task.as_column(rival_predictions),
        **dict(zip(_COUNTS, by_source, strict=True)),
    }
    tables = ResultTable(pa.table(sources), notes), ResultTable.of(relations)
    return Comparison(name, found, all_new(), all_fixed(), *tables)


def _by_objects(task: SpatialTask, *answers: np.ndarray) -> dict[str, str]:
    """A model that overlooks the hard objects fails less often, and no label would show it."""
    own, rival = (np.array([len(task.classes_in(one)) for one in side]) for side in answers)
    if paired_test(rival - own).verdict(FAILURES_LEVEL) != "worse":
        return {}
    return {
        "verdict": "unclear",
        "reason": f"it finds fewer objects ({own.sum():,} against {rival.sum():,}), and only "
        "labels can tell whether those are real",
    }


def _clean(
    criteria: Criteria, data: Dataset, predictions: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """The clean performance, and the error on each labelled source."""
    task, classes = criteria.task, criteria.classes
    labels = data.labels if classes is None else with_output_labels(data, classes).labels
    errors = (
        np.zeros(0)
        if labels is None
        else task.errors(predictions, labels)[task.is_labelled(labels)]
    )
    return clean_performance(task, predictions, labels, len(classes or ())), errors


def _pairs(
    task: Task, names: pa.Array, grid: np.ndarray, now: Outcomes, before: Outcomes
) -> dict[str, Any]:
    rows, nodes = np.nonzero(grid)
    predictions = {
        f"{prefix}{side}_prediction": task.as_column(task.brief(model.predictions[rows, at]))
        for prefix, model in {"": now, "baseline_": before}.items()
        for side, at in {"source": 0 * nodes, "followup": nodes}.items()
    }
    return {"source": now.sources[rows], "relation": names.take(nodes), **predictions}
