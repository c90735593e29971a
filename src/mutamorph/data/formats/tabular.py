"""Rows of features: a table with named columns, and KDD Cup 99's files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from mutamorph.core.class_names import MISSING
from mutamorph.core.dataset import Column, Dataset, Profile, positions
from mutamorph.core.delimited import is_parquet, read_delimited
from mutamorph.core.errors import MutamorphError, some, suggest
from mutamorph.core.seeding import derive_seed
from mutamorph.data.formats import categories
from mutamorph.data.formats.labelled_rows import (
    NO_NUMBER,
    labels_from_columns,
    other_columns,
    read_rows,
    sparse_numbers,
)
from mutamorph.data.formats.request import Request
from mutamorph.data.frames import number_column, number_profile, typed_like

_KDD_FEATURES = 41
_SAMPLE_ROWS = 10_000
_LOOKS_NUMERIC = (
    r"[-+(\x{2212}\p{Sc}\pZ]*[\d.,'\x{2019}\pZ]*\d\.?([eE][-+]?\d+)?[-)%\p{Sc}\pZ]*|-?[Ii]nf"
)
_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")
_COUNTER_NAMES = ("index", "level_0")


@dataclass(frozen=True, kw_only=True)
class _Cells(Dataset):
    """Rows still as text, because the training rows decide how a column is read.

    `table` is always the whole file, so that no value depends on which rows were drawn.
    """

    table: pd.DataFrame
    features: list[str]
    request: Request

    @cached_property
    def spelling(self) -> dict[str, str]:
        return {column.casefold(): column for column in self.table}

    def cells(self, name: str) -> pd.Series:
        if name.casefold() not in self.spelling:
            raise MutamorphError(
                f"{self.files[0]} has no column '{name}'. {suggest(name, self.table)}"
            )
        return self.table[self.spelling[name.casefold()]]

    def numbers(self, name: str) -> np.ndarray:
        cells = self.cells(name)
        head = cells.iloc[:_SAMPLE_ROWS]
        dotted = head[head.str.contains(".", regex=False)]
        if len(dotted) and dotted.str.fullmatch(_THOUSANDS).all() and self.has_decimal_commas:
            raise MutamorphError(
                f"{self.files[0]}, line {dotted.index[0]}: '{dotted.iloc[0]}' in column '{name}' "
                "has two readings, as other cells have a decimal comma. Write no thousands mark."
            )
        return sparse_numbers(cells.to_frame(name), name, self.files[0])

    @property
    def empty_marks(self) -> list[str]:
        """As pandas has them, so that an estimator gets a category such as `?` by its name."""
        return [""] if is_parquet(self.files[0]) else ["", *set(MISSING) - {"?", "\\N"}]

    def saved_type(self, name: str) -> Any:
        """The column's type in pandas, if the file stores one."""
        if not is_parquet(self.files[0]):
            return None
        own = self._saved.get(name.casefold())
        if own is not None and isinstance(own.dtype, pd.CategoricalDtype):
            return pd.read_parquet(self.files[0], columns=[own.name])[own.name].dtype
        return None if own is None else own.dtype

    def declared_categories(self, name: str) -> tuple[str, ...]:
        """Those of a Categorical that pandas saved, in the order of their codes."""
        saved = self.saved_type(name)
        is_declared = isinstance(saved, pd.CategoricalDtype) and (
            pq.read_schema(self.files[0]).pandas_metadata
        )
        return tuple(str(value).strip() for value in saved.categories) if is_declared else ()

    @cached_property
    def _saved(self) -> dict[str, pd.Series]:
        empty = pq.read_schema(self.files[0]).empty_table().to_pandas()
        return {str(name).casefold(): cells for name, cells in empty.items()}

    @cached_property
    def has_decimal_commas(self) -> bool:
        head = self.table.iloc[:_SAMPLE_ROWS]
        return any(head[name].str.fullmatch(r"-?[\d.]+,(\d\d?|\d{4,})").any() for name in head)


def read_tabular(request: Request) -> Dataset:
    table, _, labels = read_rows(request, None)
    # A row of units below the header, as `-`, would be an input without any value.
    if len(table) and table.iloc[0].isin(NO_NUMBER).all():
        table = table.iloc[1:]
    if not (labels or request.data.columns):
        _check_header(table, request)
    others = {name.casefold() for name in [*labels, *_index_columns(table, request)]}
    features = request.data.columns or [name for name in table if name.casefold() not in others]
    details = {"details": other_columns(table, [*features, *others])}
    return _rows(table, features, labels_from_columns(table, labels, request) | details, request)


def read_kdd(request: Request) -> Dataset:
    """Also NSL-KDD, whose last column, the difficulty, is no feature."""
    names = [*(f"feature_{number + 1}" for number in range(_KDD_FEATURES)), "label"]
    table = read_delimited(request.path, columns=names, header=False, encoding=request.encoding)
    table["label"] = table["label"].str.rstrip(".")
    if request.data.label_column != "attack":
        table["label"] = table["label"].where(table["label"] == "normal", "attack")
    return _rows(table[names], names[:-1], labels_from_columns(table, ["label"], request), request)


def with_columns(rows: Dataset, reference: Dataset) -> Dataset:
    """`rows` as numbers, with the columns of `reference`: the training rows, if there are any."""
    assert isinstance(rows, _Cells) and isinstance(reference, _Cells)
    request = reference.request
    for name in [*request.data.categorical, *request.data.categories]:
        reference.cells(name)
    columns = []
    features: Sequence[Column | str] = request.trained_columns or reference.features
    items = np.empty((len(rows), len(features)))
    for index, known in enumerate(features):
        column, values = (known, None) if isinstance(known, Column) else _describe(reference, known)
        if column.categories is not None:
            values, profile = _codes(rows, column, reference)
        else:
            if values is None or rows is not reference:
                values = rows.numbers(column.name)
            profile = number_profile(values, *_number_type(rows, column.name, values))
        items[:, index] = values[rows.items]
        columns.append(replace(column, profile=profile))
    files = [*rows.files, *reference.files]
    described: dict[str, Any] = {"columns": tuple(columns), "details": rows.details}
    return Dataset(rows.names, items, rows.labels, rows.classes, "table", files, **described)


def _rows(
    table: pd.DataFrame, features: list[str], labels: dict[str, Any], request: Request
) -> Dataset:
    if not features:
        raise MutamorphError(f"{request.path} has no feature column. Check data.columns.")
    return _Cells(
        positions(len(table)),
        np.arange(len(table)),
        files=[request.path],
        table=table,
        features=features,
        request=request,
        **labels,
    )


def _describe(reference: _Cells, name: str) -> tuple[Column, np.ndarray | None]:
    """The column, and its values if they are numbers."""
    data, cells = reference.request.data, reference.cells(name)
    listed = {key.casefold(): values for key, values in data.categories.items()}
    if name.casefold() in listed:
        return Column(name, categories.listed_categories(name, listed[name.casefold()])), None
    if name.casefold() in map(str.casefold, data.categorical) or not _is_numeric(cells):
        found = reference.declared_categories(name) if data.train else ()
        found = found or categories.sorted_categories(cells)
        if {value.casefold() for value in found} in ({"false"}, {"true"}):
            found = ("False", "True")
        if data.train or [value.casefold() for value in found] == ["false", "true"]:
            return Column(name, found), None
        spellings = tuple(sorted(set(cells.unique()) - set(reference.empty_marks)))
        return Column(name, spellings, profile=Profile(has_known_codes=False)), None
    values = reference.numbers(name)
    return number_column(name, values[reference.items] if data.train else values), values


def _number_type(rows: _Cells, name: str, values: np.ndarray) -> tuple[Any, bool]:
    """As pandas would read the file, and whether the numbers are written as integers."""
    if (saved := rows.saved_type(name)) is not None:
        return saved if saved.kind in "iuf" else None, saved.kind != "f" and not _fractions(values)
    head = rows.cells(name).iloc[:_SAMPLE_ROWS]
    is_integer = not (_fractions(values) or head.str.contains(r"\d[.,]0+$").any())
    return "int64" if is_integer and not np.isnan(values).any() else "float64", is_integer


def _fractions(values: np.ndarray) -> bool:
    return bool((np.floor(values) < values).any())


def _is_numeric(cells: pd.Series) -> bool:
    """One typo must not turn a column of numbers into thousands of categories."""
    filled = np.flatnonzero(~cells.isin(NO_NUMBER).to_numpy(bool))
    sample = cells.iloc[filled[:: max(1, len(filled) // _SAMPLE_ROWS)]]
    if sample.empty:
        return True
    looks = sample.drop_duplicates().str.fullmatch(_LOOKS_NUMERIC)
    return bool(looks.mean() > 0.5)


def _codes(rows: _Cells, column: Column, reference: _Cells) -> tuple[np.ndarray, Profile]:
    assert column.categories is not None
    cells = rows.cells(column.name)
    codes = categories.codes(cells, column.categories)
    data = reference.request.data
    is_listed = column.name.casefold() in map(str.casefold, data.categories)
    # In a column of names or ids, every value is rightly new.
    recur = is_listed or (data.train and 2 * len(column.categories) <= len(reference.table))
    if recur and (codes < 0).all() and len(found := categories.sorted_categories(cells)) > 1:
        raise MutamorphError(
            f"{rows.files[0]}: column '{column.name}' holds {some(found):.100}, and none is among "
            f"the model's {some(column.categories):.100}. Write them alike, or check "
            "data.categories."
        )
    is_new = (codes < 0) & ~cells.isin(rows.empty_marks).to_numpy(bool)
    places, unseen = cells[is_new].factorize()
    # Such a code is the same in every split, and exact as a float64.
    new_codes = [-2 - (derive_seed(value) >> 12) for value in unseen]
    codes[is_new] = np.array(new_codes)[places]
    own = "category" if is_listed else rows.saved_type(column.name)
    return codes, replace(
        column.profile,
        typed=partial(typed_like, own, tuple(cells.iloc[:_SAMPLE_ROWS].unique())),
        unseen=dict(zip(new_codes, unseen, strict=True)),
        examples=tuple(range(len(column.categories))),
    )


def _index_columns(table: pd.DataFrame, request: Request) -> list[str]:
    """Row numbers that pandas or R saved. In a file sorted by class they give the label away."""
    found = [name for name in table if _INDEX_NAME.fullmatch(name)]
    found += [name for name in table.columns[:1] if name == "column 1"]
    found += [name for name in _COUNTER_NAMES if name in table and table[name].is_unique]
    if is_parquet(request.path):
        saved = (pq.read_schema(request.path).pandas_metadata or {}).get("index_columns", [])
        found += [name for name in saved if isinstance(name, str)]
    return found


def _check_header(table: pd.DataFrame, request: Request) -> None:
    """A first row is data if it holds a number, or a value that recurs in its column."""
    names = pd.Series([name for name in table if name != "column 1"], dtype="string[pyarrow]")
    if is_parquet(request.path) or list(names) == [str(n) for n in range(len(names))]:
        return
    first = pd.concat([names, table.iloc[:_SAMPLE_ROWS, 0]])
    if len(names) == 1 and first.str.contains("[| ]").all():
        raise MutamorphError(
            f"{request.path} has only the column '{names[0]:.100}'. Separate its cells with "
            "commas, semicolons or tabs."
        )
    is_number = names.str.fullmatch(_LOOKS_NUMERIC)
    if is_number.any() or any((table[name] == name).any() for name in names):
        raise MutamorphError(
            f"{request.path}: the first row ({some(names):.100}) looks like data. Add a header "
            "row, or list the features in data.columns if that is the header."
        )
