"""A row for each follow-up that a person judged, with the validator's verdict beside it."""

from pathlib import Path

from mutamorph.tables import ResultTable


def load(folder: Path) -> ResultTable:
    return ResultTable.load(folder / "human_check.parquet")
