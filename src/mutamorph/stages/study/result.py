"""The study's tables, by name. Importing this loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.study.settings import TABLES
from mutamorph.tables import ResultTable, write_csv

Tables = Mapping[str, ResultTable]


@dataclass(frozen=True)
class Study:
    tables: Tables
    suite: str
    """The recommended suite as a config fragment."""
    needs: str = ""
    """What the subject lacks for a part that the config asks for."""

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name].frame


def save_tables(tables: Tables, folder: Path) -> None:
    """As Parquet, and all but the largest as CSV with predictions in words."""
    for name, table in tables.items():
        table.save(folder / f"{name}.parquet")
        if any(name in names for names in TABLES.values()):
            sheet = table.frame.copy()
            if classes := table.notes.get("class_names"):
                for side in sheet.filter(like="_prediction"):
                    describe = TASKS[table.notes["task"]].describe
                    sheet[side] = [describe(value, classes) for value in sheet[side]]
            write_csv(folder / f"{name}.csv", sheet)


def load(folder: Path, parts: str = ",".join(TABLES), needs: str = "") -> Study:
    """Of `parts`, those that are stored."""
    paths = (folder / "study" / f"{name}.parquet" for p in parts.split(",") for name in TABLES[p])
    tables = {path.stem: ResultTable.load(path) for path in paths if path.exists()}
    return Study(tables, (folder / "study" / "suite.yaml").read_text(encoding="utf-8"), needs)
