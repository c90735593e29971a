"""A program's relations, and how other implementations fare."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutamorph.tables import ResultTable

SAME_OUTPUTS = "same outputs"
"""In the column `relation` of `counterexamples`, the comparison with the original's outputs."""


@dataclass(frozen=True)
class Discovery:
    relations: ResultTable
    counterexamples: ResultTable | None = None

    @property
    def notes(self) -> dict[str, Any]:
        return self.relations.notes

    @property
    def warnings(self) -> list[str]:
        compared = self.counterexamples.notes if self.counterexamples else {}
        return self.notes["warnings"] + compared.get("warnings", [])

    def save(self, folder: Path) -> None:
        self.relations.save(folder / "discovered.parquet")


def load(folder: Path, *without: str) -> Discovery:
    """`without` names a table that an earlier config may have left."""
    path = folder / "counterexamples.parquet"
    compared = None if path.name in without else ResultTable.load_if_any(path)
    return Discovery(ResultTable.load(folder / "discovered.parquet"), compared)
