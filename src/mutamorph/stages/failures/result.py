"""What the failures stage found. Importing this loads no torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.errors import some
from mutamorph.core.gate import Check
from mutamorph.relations.criteria import Criteria
from mutamorph.tables import ResultTable, open_table

TABLES = ("sources", "relations", "failures")
CONFIDENT = 0.8
"""A failure is confident if either answer has this probability, and otherwise a near tie."""
EFFECTS = ("broke", "mended", "still wrong")
FEWEST_TESTED = 30
"""Enough evidence for a relation that leaves most inputs as they are."""


@dataclass(frozen=True)
class Failures:
    sources: ResultTable
    relations: ResultTable
    failures: ResultTable
    gallery: ResultTable | None = None
    limits: ResultTable | None = None
    groups_table: ResultTable | None = None
    """For each relation that changes one column, its failures by the source's value there."""

    @property
    def notes(self) -> dict[str, Any]:
        """Class names, clean accuracy, the validator's threshold and any warnings."""
        return self.sources.notes

    @cached_property
    def criteria(self) -> Criteria:
        return Criteria.from_notes(self.notes)

    def describe(self, value: Any) -> str:
        """A prediction or label from a table, in words. It is empty for a missing label."""
        is_missing = pd.api.types.is_scalar(value) and pd.isna(value)
        return "" if is_missing else self.criteria.task.describe(value, self.notes["class_names"])

    def groups(self) -> tuple[pd.Series, str]:
        """The groups by which sources are counted, indexed by source, and what they are.

        They come from the labels if every source has one, and otherwise from the predictions.
        """
        sources = self.sources.frame
        is_labelled = bool(sources["label"].notna().all())
        values = sources["label" if is_labelled else "prediction"]
        groups, kind = self.criteria.task.groups(values, self.notes["class_names"])
        return groups, f"{'labelled' if is_labelled else 'predicted'} {kind}"

    @cached_property
    def applicable(self) -> pd.DataFrame:
        """The relations, without the optional ones that hardly change these inputs."""
        relations = self.relations.frame
        return relations[~(optional_nodes(self.criteria)[1:] & gaps(relations)[1])]

    def missing_evidence(self, relations: pd.DataFrame) -> Iterator[Check]:
        """The reasons why few failures under these relations would prove nothing."""
        if warning := self.notes["clean"]["warning"]:
            yield Check("answers", "no skill", "a model that tells inputs apart", False, warning)
        is_rejected, is_idle = gaps(relations)
        if len(rows := relations[is_rejected]):
            yield Check(
                "follow-ups that the validator accepts",
                some(
                    f"{r.tested:,} of {r.changed:,} under {r.relation}" for r in rows.itertuples()
                ),
                "at least half",
                False,
                "Use milder parameters, or `validity: {method: none}` if such inputs can occur.",
            )
        if len(rows := relations[is_idle]):
            yield Check(
                "inputs that were changed and tested",
                some(f"{r.tested:,} of {r.pairs:,} under {r.relation}" for r in rows.itertuples()),
                f"at least half, or {FEWEST_TESTED}",
                False,
                "Use stronger parameters, or drop a relation that does not apply to these inputs.",
            )

    def save(self, folder: Path) -> None:
        for name in TABLES:
            getattr(self, name).save(folder / f"{name}.parquet")
        if self.groups_table:
            self.groups_table.save(folder / "groups.parquet")


def gaps(relations: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which relations lost most follow-ups to the validator, and which changed too few inputs."""
    pairs, changed, tested = (relations[count] for count in ("pairs", "changed", "tested"))
    is_rejected = tested < changed / 2
    return is_rejected, ~is_rejected & (tested < np.minimum(pairs / 2, FEWEST_TESTED))


def optional_nodes(criteria: Criteria) -> np.ndarray:
    """For each node, whether all of its steps are optional, or together they expect nothing."""
    use, tree = criteria.relations.use or [], criteria.tree
    optional = [all(use[step].optional for step in path) for path in tree.paths[: tree.size]]
    return np.array(optional) | criteria.expects_nothing


def load(folder: Path) -> Failures:
    sources, relations, failures = (ResultTable.load(folder / f"{t}.parquet") for t in TABLES)
    gallery = ResultTable.load_if_any(folder / "work" / "gallery.parquet")
    limits = ResultTable.load_if_any(folder / "limits.parquet")
    groups = ResultTable.load_if_any(folder / "groups.parquet")
    counted = _with_counts(sources), _with_counts(relations)
    return Failures(*counted, failures, gallery, limits, groups)


def _with_counts(table: ResultTable) -> ResultTable:
    """Version 0.1 did not count unchanged follow-ups apart, so every valid one was tested."""
    if "tested" in table.schema.names or not isinstance(table.rows, Path):
        return table
    with open_table(table.rows) as file:
        rows = file.read()
    changed = rows["pairs" if "pairs" in rows.column_names else "valid"]
    rows = rows.append_column("changed", changed).append_column("tested", rows["valid"])
    return ResultTable(rows, table.notes)
