"""From measurements to the sources, relations and failures tables."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.clean import clean_performance
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import some
from mutamorph.data.classes import with_output_labels
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.grids import Measurements
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.failures.groups import Groups
from mutamorph.stages.failures.objects import ObjectTally
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.failures.tally import Tally
from mutamorph.tables import ResultTable, growing_table

logger = logging.getLogger(__name__)
_UNCHANGED = "No input was changed by"


def judge(
    data: Dataset,
    measured: Measurements,
    relations: RelationsConfig,
    threshold: float | None,
    tolerance: float | None = None,
    bucket: float | None = None,
    spill: Path | None = None,
    matching: Mapping[str, Any] | None = None,
) -> Failures:
    """With `spill`, the failures stream to that file. `matching` is for boxes and masks."""
    task, classes = measured.task.with_limits(matching or {}), measured.classes
    task = task.fitted(measured.source_predictions, tolerance, bucket)
    criteria = Criteria(task, relations, classes, threshold)
    labels = data.labels if classes is None else with_output_labels(data, classes).labels
    tally = (ObjectTally if task.is_spatial else Tally)(criteria, data.names, labels)
    groups, answers, passes = Groups(criteria, data), [], 0
    with growing_table(spill) as (append, failures):
        for block in measured.blocks:
            (outcomes,) = criteria.outcomes([block])
            append(tally.add(outcomes))
            groups.add(outcomes)
            answers.append(block.source_predictions())
            passes += len(block.values["prediction"])
    predictions = np.concatenate(answers)
    column = task.as_column(predictions)
    notes: dict[str, Any] = {
        "task": task.name,
        **vars(task),
        "modality": data.modality,
        "classes": classes,
        "class_names": tally.class_names,
        "relations": relations.model_dump(mode="json"),
        "validated": measured.is_validated,
        "threshold": threshold,
        "passes": passes,
        "clean": clean_performance(task, predictions, labels, len(classes or ())),
    }
    notes["warnings"] = _warnings(notes, data, tally)
    for warning in notes["warnings"]:
        logger.warning("%s", warning)
    sources = {
        "source": np.arange(len(data)),
        "name": tally.source_names,
        "label": pa.nulls(len(data), column.type) if labels is None else task.as_labels(labels),
        "prediction": column,
        **tally.sources(),
    }
    tables = ResultTable(pa.table(sources), notes), tally.relations(), failures()
    by_group = tally.groups() if isinstance(tally, ObjectTally) else groups.table()
    return Failures(*tables, groups_table=by_group)


def _warnings(notes: dict[str, Any], data: Dataset, tally: Tally) -> list[str]:
    found = [notes["clean"]["warning"]]
    if data.skipped:
        found.append(
            f"{len(data.skipped)} files are not inputs, and were not tested: {some(data.skipped)}."
        )
    if notes["validated"] and notes["threshold"] is None:
        found.append(
            "There are too few images to calibrate the validator, so every follow-up counts as "
            "valid. Look at the failures yourself, or add images."
        )
    names = np.array(tally.tree.names)[1:]
    changed, tested = (tally.by_node[count][1:] for count in ("changed", "tested"))
    if len(idle := names[(changed == 0) & ~tally.is_optional[1:]]):
        cause = "No object was left to check under" if tally.task.is_spatial else _UNCHANGED
        found.append(f"{cause} {some(idle)}, so nothing was tested there.")
    elif not changed.any():
        found.append(
            "No relation applies to these inputs, so nothing was tested. Name relations that do, "
            "such as a table's `column`."
        )
    if len(rejected := names[tested < changed / 2]):
        found.append(
            f"The validator rejected most follow-ups of {some(rejected)}, so few failures there "
            "say little about the model."
        )
    return list(filter(None, found))
