"""Two models on the same follow-ups: which failures are new, and which are fixed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mutamorph.config.relations import RelationsConfig
from mutamorph.errors import MutamorphError
from mutamorph.failures.clean import clean_performance
from mutamorph.failures.judge import as_column
from mutamorph.failures.outcomes import Criteria, Outcomes, Shard
from mutamorph.files import StrPath
from mutamorph.subjects.classes import short_name, with_output_labels
from mutamorph.subjects.dataset import Dataset
from mutamorph.tables import open_table, read_notes, table_writer, write_csv, write_table

_COUNTS = ("failures", "baseline_failures", "new", "fixed")


def compare_models(
    judged: StrPath,
    data: Dataset,
    shards: Sequence[Shard],
    baseline_predictions: Sequence[StrPath],
    folder: Path,
) -> None:
    """`judged` is the subject's `sources.parquet`, whose threshold and tolerance hold for both.

    Each model is held to its own answer on the source, so their classes may differ in order.
    """
    notes, measured = read_notes(judged), read_notes(baseline_predictions[0])
    own, classes = Criteria.from_notes(notes), measured["classes"]
    if classes is None and measured["shape"] != read_notes(shards[0].predictions)["shape"]:
        raise MutamorphError(
            f"review.baselines.{folder.name} has another number of outputs than the subject's "
            "model, so one tolerance cannot judge both. Name a model for the same task."
        )
    rival = Criteria(own.task, RelationsConfig(**notes["relations"]), classes, own.threshold)
    rivals = [s._replace(predictions=p) for s, p in zip(shards, baseline_predictions, strict=True)]
    by_source = np.zeros((len(_COUNTS), len(data)), np.int64)
    by_relation = np.zeros((len(_COUNTS), own.tree.size), np.int64)
    answers, names = [], pa.array(own.tree.names)
    schema = _pair_schema(judged)
    with (
        table_writer(folder / "new.parquet", schema) as add_new,
        table_writer(folder / "fixed.parquet", schema) as add_fixed,
    ):
        for now, before in zip(own.outcomes(shards), rival.outcomes(rivals), strict=True):
            new, fixed = now.failed & ~before.failed, before.failed & ~now.failed
            for row, grid in enumerate((now.failed, before.failed, new, fixed)):
                by_source[row, now.sources] = grid.sum(1)
                by_relation[row] += grid.sum(0)
            for add, grid in ((add_new, new), (add_fixed, fixed)):
                add(pa.table(_pairs(own, names, grid, now, before), schema=schema))
            answers.append(before.predictions[:, 0].copy())
    relations = pd.DataFrame(
        {"relation": own.tree.names, "strength": own.tree.depths[: own.tree.size]}
        | {"pairs": len(data), **dict(zip(_COUNTS, by_relation, strict=True))}
    ).iloc[1:]
    write_table(folder / "relations.parquet", relations)
    write_csv(folder / "relations.csv", relations)
    predictions = np.concatenate(answers)
    labels = data.labels if classes is None else with_output_labels(data, classes).labels
    facts = {
        "clean": notes["clean"],
        "baseline_clean": clean_performance(own.task, predictions, labels, len(classes or ())),
        "baseline_classes": classes and [short_name(name) for name in classes],
    }
    sources = {
        "source": np.arange(len(data)),
        "baseline_prediction": as_column(own.task, predictions),
    }
    sources |= dict(zip(_COUNTS, by_source, strict=True))
    write_table(folder / "sources.parquet", pa.table(sources), facts)


def _pair_schema(judged: StrPath) -> pa.Schema:
    with open_table(judged) as file:
        kind = file.schema_arrow.field("prediction").type
    sides = ("source_prediction", "followup_prediction")
    predictions = [(model + side, kind) for model in ("", "baseline_") for side in sides]
    return pa.schema([("source", pa.int64()), ("relation", pa.string()), *predictions])


def _pairs(criteria: Criteria, names: pa.Array, grid: np.ndarray, *models: Outcomes) -> list[Any]:
    rows, nodes = np.nonzero(grid)
    sides = [model.predictions[rows, at] for model in models for at in (0, nodes)]
    predictions = [as_column(criteria.task, side) for side in sides]
    return [models[0].sources[rows], names.take(nodes), *predictions]
