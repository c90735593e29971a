"""Writes a subject's sources, relations and failures tables from the measurements of its shards."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.config.relations import MOST_COMPOSITES, RelationsConfig
from mutamorph.errors import some
from mutamorph.failures.clean import clean_performance
from mutamorph.failures.distinct import distinct
from mutamorph.failures.outcomes import Criteria, Outcomes, Shard
from mutamorph.failures.shards import read_grids
from mutamorph.subjects.classes import short_name, with_output_labels
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.tasks import TASKS, Regression, Task
from mutamorph.tables import read_notes, table_writer, write_table

logger = logging.getLogger(__name__)
_NODE_BITS = MOST_COMPOSITES.bit_length()


def write_tables(
    folder: Path,
    data: Dataset,
    shards: Sequence[Shard],
    relations: RelationsConfig,
    threshold: float | None,
    tolerance: float | None = None,
    bucket: float | None = None,
) -> None:
    measured = read_notes(shards[0].predictions)
    classes, task = measured["classes"], TASKS[measured["task"]]
    grids = (grid for shard in shards for _, grid in read_grids(*shard[:2]))
    predictions = np.concatenate([grid[:, 0].copy() for grid in grids])
    if classes is None:
        task = regression_task(predictions, tolerance, bucket)
    labels = data.labels if classes is None else with_output_labels(data, classes).labels
    criteria = Criteria(task, relations, classes, threshold)
    tally = _Tally(criteria, len(data))
    column = as_column(task, predictions[:1]).type
    fields = {"source": pa.int64(), "relation": pa.string(), "source_prediction": column}
    schema = pa.schema({**fields, "followup_prediction": column, "fault_type": pa.int64()})
    with table_writer(folder / "failures.parquet", schema) as append:
        for outcomes in criteria.outcomes(shards):
            tally.add(outcomes, lambda columns: append(pa.table(columns, schema=schema)))
    tally.write(folder / "relations.parquet")
    notes: dict[str, Any] = {
        "task": task.name,
        **vars(task),
        "modality": data.modality,
        "classes": classes,
        "class_names": classes and [short_name(name) for name in classes],
        "relations": relations.model_dump(mode="json"),
        "validated": shards[0].scores is not None,
        "threshold": threshold,
        "passes": sum(read_notes(shard.predictions)["passes"] for shard in shards),
        "clean": clean_performance(task, predictions, labels, len(classes or ())),
    }
    notes["warnings"] = _warnings(notes, data, tally)
    for warning in notes["warnings"]:
        logger.warning("%s", warning)
    sources = {
        "source": np.arange(len(data)),
        "name": pa.array(data.names, pa.string()),
        "label": pa.nulls(len(data), column) if labels is None else as_column(task, labels),
        "prediction": as_column(task, predictions),
        "valid": tally.valid_by_source,
        "failures": tally.failures_by_source,
    }
    write_table(folder / "sources.parquet", pa.table(sources), notes)


def as_column(task: Task, values: np.ndarray) -> pa.Array:
    """Predictions or labels as tables hold them: an index, a list of indices, or numbers."""
    if task.name == "multilabel":
        offsets = np.concatenate([[0], values.sum(1).cumsum()]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, np.nonzero(values)[1])
    unknown = ~task.is_labelled(values)
    if values.ndim == 1 or values.shape[1] == 1:
        return pa.array(values.ravel(), mask=unknown)
    offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, values.ravel(), mask=pa.array(unknown))


def regression_task(predictions: np.ndarray, tolerance: float | None, bucket: float | None) -> Task:
    values = predictions.astype(np.float64)
    # The floor keeps float32 rounding from counting when all sources get nearly one value.
    usual = np.maximum(values.std(0) / 10, np.abs(values).max(0) / 1e4 + 1e-6)
    default = [float(f"{value:.2g}") for value in usual]
    return Regression(default if tolerance is None else tolerance, bucket or tolerance or default)


def _warnings(notes: dict[str, Any], data: Dataset, tally: "_Tally") -> list[str]:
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
    if rejected := [
        n
        for n, v in zip(tally.names[1:].to_pylist(), tally.valid[1:], strict=True)
        if v < len(data) / 2
    ]:
        found.append(
            f"The validator rejected most follow-ups of {some(rejected)}, so few failures there "
            "say little about the model."
        )
    return list(filter(None, found))


class _Tally:
    def __init__(self, criteria: Criteria, sources: int) -> None:
        self.task, self.tree = criteria.task, criteria.tree
        self.names = pa.array(self.tree.names)
        self.valid, self.failures = np.zeros((2, self.tree.size), np.int64)
        self.valid_by_source, self.failures_by_source = np.zeros((2, sources), np.int64)
        self._types = [np.zeros(0, np.int64)]

    def add(self, outcomes: Outcomes, append: Callable[[list[Any]], None]) -> None:
        self.valid += outcomes.valid.sum(0)
        self.failures += outcomes.failed.sum(0)
        self.valid_by_source[outcomes.sources] = outcomes.valid.sum(1)
        self.failures_by_source[outcomes.sources] = outcomes.failed.sum(1)
        rows, nodes = np.nonzero(outcomes.failed)
        before, after = outcomes.predictions[rows, 0], outcomes.predictions[rows, nodes]
        types = self.task.fault_types(before, after)
        sides = [as_column(self.task, side) for side in (before, after)]
        append([outcomes.sources[rows], self.names.take(nodes), *sides, types])
        self._types.append(distinct(types << _NODE_BITS | nodes))
        if sum(map(len, self._types[1:])) > len(self._types[0]):
            self._types = [distinct(np.concatenate(self._types))]

    def write(self, path: Path) -> None:
        types = distinct(np.concatenate(self._types))
        count = len(self.valid_by_source)
        columns = {
            "relation": self.names,
            "strength": self.tree.depths[: self.tree.size],
            "pairs": np.full(self.tree.size, count),
            "valid": self.valid,
            "failures": self.failures,
            "failure_rate": self.failures / count,
            "fault_types": np.bincount(types % 2**_NODE_BITS, minlength=self.tree.size),
        }
        notes = {"fault_types": len(distinct(types >> _NODE_BITS))}
        write_table(path, pa.table(columns).slice(1), notes)
