"""A program's relations, and how other implementations fare."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mutamorph.tables import ResultTable

SAME_OUTPUTS = "same outputs"
"""In the column `relation` of `counterexamples`, the comparison with the original's outputs."""
_OUTCOME = {"holds": "bool", "failures": "int64", "counterexample": "string", "observed": "string"}
RELATIONS = pa.schema(
    dict.fromkeys(["relation", "type", "family", "general", "domain"], "string")
    | {"points": "int64", "tolerance": "float64", "coefficients": "string"}
    | {"law": "string", "general_law": "string", "gaps": "int64"}
)
LAWS = pa.schema(
    {"law": "string", **_OUTCOME, "points": "int64", "undefined": "int64"}
    | {"tolerance": "float64", "floor": "float64", "gaps": "int64"}
)
COUNTEREXAMPLES = pa.schema(
    {"implementation": "string", "relation": "string", **_OUTCOME}
    | {"points": "int64", "law": "string"}
)


@dataclass(frozen=True)
class Discovery:
    relations: ResultTable
    laws: ResultTable | None = None
    """Those that the user stated."""
    counterexamples: ResultTable | None = None

    @property
    def notes(self) -> dict[str, Any]:
        return self.relations.notes

    @property
    def stated(self) -> pd.DataFrame:
        return self.laws.frame if self.laws else LAWS.empty_table().to_pandas()

    @property
    def warnings(self) -> list[str]:
        compared = self.counterexamples.notes if self.counterexamples else {}
        return self.notes["warnings"] + compared.get("warnings", [])

    def save(self, folder: Path) -> None:
        self.relations.save(folder / "discovered.parquet")
        ResultTable(self.laws.rows if self.laws else LAWS.empty_table()).save(
            folder / "laws.parquet"
        )


def load(folder: Path, *without: str) -> Discovery:
    """`without` names a table that an earlier config may have left."""
    path = folder / "counterexamples.parquet"
    compared = None if path.name in without else ResultTable.load_if_any(path)
    laws = ResultTable.load_if_any(folder / "laws.parquet")
    return Discovery(ResultTable.load(folder / "discovered.parquet"), laws, compared)
