"""The study's tables come in pairs: Parquet and CSV."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.tables import write_csv, write_table


def save(
    folder: Path, name: str, table: pd.DataFrame, notes: Mapping[str, Any] | None = None
) -> None:
    write_table(folder / f"{name}.parquet", table, notes)
    write_csv(folder / f"{name}.csv", table)
