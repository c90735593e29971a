"""From measurements to the sources, relations and failures tables."""

import logging
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.class_names import short_name
from mutamorph.core.clean import clean_performance
from mutamorph.core.dataset import Dataset
from mutamorph.core.distinct import distinct
from mutamorph.core.errors import some
from mutamorph.data.classes import with_output_labels
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.grids import Measurements
from mutamorph.relations.settings import MOST_COMPOSITES, RelationsConfig
from mutamorph.stages.failures.result import Failures
from mutamorph.tables import ResultTable, growing_table

logger = logging.getLogger(__name__)
_NODE_BITS = MOST_COMPOSITES.bit_length()
_COUNTS = ("valid", "changed", "tested", "failures")


def judge(
    data: Dataset,
    measured: Measurements,
    relations: RelationsConfig,
    threshold: float | None,
    tolerance: float | None = None,
    bucket: float | None = None,
    spill: Path | None = None,
) -> Failures:
    """With `spill`, the failures stream to that file."""
    task, classes = (
        measured.task.fitted(measured.source_predictions, tolerance, bucket),
        measured.classes,
    )
    criteria = Criteria(task, relations, classes, threshold)
    tally = _Tally(criteria, len(data))
    first = next(blocks := iter(measured.blocks))
    column = task.as_column(first.predictions[:1]).type
    fields = {"source": pa.int64(), "relation": pa.string(), "source_prediction": column}
    schema = pa.schema({**fields, "followup_prediction": column, "fault_type": pa.int64()})
    answers, passes = [], 0
    with growing_table(schema, spill) as (append, failures):
        for block in chain([first], blocks):
            append(tally.add(*criteria.outcomes([block])))
            answers.append(block.source_predictions())
            passes += len(block.predictions)
    predictions = np.concatenate(answers)
    labels = data.labels if classes is None else with_output_labels(data, classes).labels
    notes: dict[str, Any] = {
        "task": task.name,
        **vars(task),
        "modality": data.modality,
        "classes": classes,
        "class_names": classes and [short_name(name) for name in classes],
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
        "name": pa.array(data.names, pa.string()),
        "label": pa.nulls(len(data), column) if labels is None else task.as_column(labels),
        "prediction": task.as_column(predictions),
        **tally.by_source,
    }
    return Failures(ResultTable(pa.table(sources), notes), tally.relations(), failures())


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
    names = np.array(tally.tree.names)[1:]
    changed, tested = (tally.by_node[count][1:] for count in ("changed", "tested"))
    if len(idle := names[changed == 0]):
        found.append(f"No input was changed by {some(idle)}, so nothing was tested there.")
    if len(rejected := names[tested < changed / 2]):
        found.append(
            f"The validator rejected most follow-ups of {some(rejected)}, so few failures there "
            "say little about the model."
        )
    return list(filter(None, found))


class _Tally:
    def __init__(self, criteria: Criteria, sources: int) -> None:
        self.task, self.tree, self.sources = criteria.task, criteria.tree, sources
        self.names = pa.array(self.tree.names)
        self.by_node = {count: np.zeros(self.tree.size, np.int64) for count in _COUNTS}
        self.by_source = {count: np.zeros(sources, np.int64) for count in _COUNTS}
        self._types = [np.zeros(0, np.int64)]

    def add(self, outcomes: Outcomes) -> list[Any]:
        """Counts a block, and returns the columns of its failures."""
        grids = outcomes.valid, outcomes.changed, outcomes.tested, outcomes.failed
        for count, grid in zip(_COUNTS, grids, strict=True):
            self.by_node[count] += grid.sum(0, np.int32)
            self.by_source[count][outcomes.sources] = grid.sum(1, np.int32)
        rows, nodes = np.nonzero(outcomes.failed)
        before, after = outcomes.predictions[rows, 0], outcomes.predictions[rows, nodes]
        types = self.task.fault_types(before, after)
        self._types.append(distinct(types << _NODE_BITS | nodes))
        if sum(map(len, self._types[1:])) > len(self._types[0]):
            self._types = [distinct(np.concatenate(self._types))]
        sides = map(self.task.as_column, (before, after))
        return [outcomes.sources[rows], self.names.take(nodes), *sides, types]

    def relations(self) -> ResultTable:
        types = distinct(np.concatenate(self._types))
        columns = {
            "relation": self.names,
            "strength": self.tree.depths[: self.tree.size],
            "pairs": np.full(self.tree.size, self.sources),
            **self.by_node,
            "failure_rate": self.by_node["failures"] / self.sources,
            "fault_types": np.bincount(types % 2**_NODE_BITS, minlength=self.tree.size),
        }
        notes = {"fault_types": len(distinct(types >> _NODE_BITS))}
        return ResultTable(pa.table(columns).slice(1), notes)
