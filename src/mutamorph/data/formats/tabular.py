"""Rows of features: a table with named columns, and KDD Cup 99's files."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.dataset import Column, Dataset, positions
from mutamorph.core.delimited import read_delimited
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.data.formats.labelled_rows import labels_from_columns, read_rows, sparse_numbers
from mutamorph.data.formats.request import Request

_KDD_FEATURES = 41
_MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A")
_LOOKS_NUMERIC = r"[-+\x{2212}]?[\d.,\s]*\d\.?([eE][-+]?\d+)?"


@dataclass(frozen=True)
class _Cells(Dataset):
    """Rows still as text, because the training rows decide how a column is read."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    categorical: tuple[str, ...] = ()

    def cells(self, name: str) -> pd.DataFrame:
        spelling = {column.casefold(): column for column in self.table}
        if name.casefold() not in spelling:
            raise MutamorphError(
                f"{self.files[0]} has no column '{name}'. {suggest(name, self.table)}"
            )
        column = self.table[spelling[name.casefold()]].iloc[self.items]
        return column.mask(column.isin(_MISSING), "").to_frame(name)


def read_tabular(request: Request) -> Dataset:
    table, _, labels = read_rows(request, None)
    features = request.data.columns or [name for name in table if name not in labels]
    return _rows(table[features], labels_from_columns(table, labels, request), request)


def read_kdd(request: Request) -> Dataset:
    """Also NSL-KDD, whose last column, the difficulty, is no feature."""
    names = [*(f"feature_{number + 1}" for number in range(_KDD_FEATURES)), "label"]
    table = read_delimited(request.path, columns=names, header=False, encoding=request.encoding)
    table["label"] = table["label"].str.rstrip(".")
    if request.data.label_column != "attack":
        table["label"] = table["label"].where(table["label"] == "normal", "attack")
    return _rows(table[names[:-1]], labels_from_columns(table, ["label"], request), request)


def with_columns(rows: Dataset, reference: Dataset) -> Dataset:
    """`rows` as numbers, with the categories and ranges of `reference`."""
    assert isinstance(rows, _Cells) and isinstance(reference, _Cells)
    for name in reference.categorical:
        reference.cells(name)
    columns = tuple(_describe(reference, name) for name in reference.table)
    items = np.stack([_values(rows, column) for column in columns], 1)
    files = [*rows.files, *reference.files]
    return Dataset(rows.names, items, rows.labels, rows.classes, "table", files, columns=columns)


def _rows(table: pd.DataFrame, labels: dict[str, Any], request: Request) -> Dataset:
    if table.columns.empty:
        raise MutamorphError(f"{request.path} has no feature column. Check data.columns.")
    return _Cells(
        positions(len(table)),
        np.arange(len(table)),
        files=[request.path],
        table=table,
        categorical=tuple(name.casefold() for name in request.data.categorical),
        **labels,
    )


def _describe(reference: _Cells, name: str) -> Column:
    distinct = reference.cells(name)[name].drop_duplicates()
    filled = distinct[distinct != ""]
    # One typo must not turn a column of numbers into thousands of categories.
    is_numeric = filled.size and filled.str.fullmatch(_LOOKS_NUMERIC).mean() > 0.5
    if name.casefold() in reference.categorical or not is_numeric:
        return Column(name, tuple(sorted(filled)))
    values = _values(reference, Column(name))
    measures = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
    return Column(name, None, *(float(measure(values)) for measure in measures))


def _values(rows: _Cells, column: Column) -> np.ndarray:
    cells = rows.cells(column.name)
    if column.categories is None:
        return sparse_numbers(cells, column.name, rows.files[0])
    codes, distinct = cells[column.name].factorize()
    return pd.Index(column.categories).get_indexer(distinct)[codes].astype(np.float64)
