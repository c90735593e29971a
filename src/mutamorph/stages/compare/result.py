"""A model beside a baseline. Importing this loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutamorph.stages.failures import result as failures
from mutamorph.tables import ResultTable, write_csv

TABLES = ("new", "fixed", "sources", "relations")


@dataclass(frozen=True)
class Comparison:
    baseline: str
    own: failures.Failures
    """Those of the model under test."""
    new: ResultTable
    fixed: ResultTable
    sources: ResultTable
    relations: ResultTable
    gallery: ResultTable | None = None

    @property
    def notes(self) -> dict[str, Any]:
        """`verdict` and its `reason`, the p-values, and each model's clean performance."""
        # Version 0.1 stored the counts but no test of them.
        return {"verdict": "unclear", "reason": "no paired test was stored"} | self.sources.notes

    @property
    def warnings(self) -> list[str]:
        warning = self.notes["baseline_clean"]["warning"]
        return [f"Baseline {self.baseline}: {warning}"] if warning else []

    def save(self, folder: Path) -> None:
        for name in TABLES:
            getattr(self, name).save(folder / f"{name}.parquet")
        write_csv(folder / "relations.csv", self.relations.frame)


def load(folder: Path, baseline: str) -> Comparison:
    tables = {t: ResultTable.load(folder / "baselines" / baseline / f"{t}.parquet") for t in TABLES}
    gallery = ResultTable.load_if_any(folder / "work" / "baselines" / baseline / "gallery.parquet")
    return Comparison(baseline, failures.load(folder), **tables, gallery=gallery)
