"""Tables with a row an input: their label columns, and those that list image files."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.class_names import MISSING
from mutamorph.core.dataset import Dataset
from mutamorph.core.delimited import numbers, read_delimited
from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.tasks.base import NO_CLASS
from mutamorph.data.formats.folders import image_files
from mutamorph.data.formats.request import Request, labels_from_names, labels_from_sets

NO_NUMBER = (
    "",
    *MISSING,
    "None",
    "none",
    "na",
    "NAN",
    "Null",
    ".",
    "-",
    "\N{EN DASH}",
    "\N{EM DASH}",
)
_FLAGS = {
    **dict.fromkeys(["1", "true", "yes"], 1),
    **dict.fromkeys(["0", "false", "no", ""], 0),
    **dict.fromkeys(map(str.casefold, MISSING), NO_CLASS),
}
_USUAL_NAMES = {
    "file": ("file", "filename", "file_name", "path", "filepath", "image", "image_path", "name"),
    "text": ("text", "sentence"),
    "label": ("label", "labels", "class", "target"),
}


def read_rows(request: Request, inputs: str | None) -> tuple[pd.DataFrame, str, list[str]]:
    """The table, its column of `inputs` ("file" or "text"), and its label columns."""
    data, path = request.data, request.path
    named = [data.input_column] if data.input_column else data.columns or []
    required = [*named, *(_named_labels(request) if request.labelled else [])]
    table = read_delimited(path, columns=required, encoding=request.encoding)
    found = named or (_usual(table.columns, inputs) if inputs else [""])
    if not found:
        raise MutamorphError(
            f"{path} has no column '{inputs}', only {some(table, 12):.300}. Add a header row if "
            "it has none, or set data.input_column."
        )
    # Even where the labels go unused, a table's features must leave them out.
    is_needed = request.labelled or not (inputs or named)
    return table, found[0], label_columns(table.columns, request) if is_needed else []


def label_columns(header: Iterable[str], request: Request) -> list[str]:
    if named := _named_labels(request):
        return named
    features = request.data.columns or []
    found = _usual([name for name in header if name not in features], "label")
    if len(found) > 1 and found[0].casefold() != "label":
        raise MutamorphError(
            f"{request.path} has the columns {some(found)}, so which holds the labels cannot be "
            "told. Set data.label_column."
        )
    return found[:1]


def labels_from_columns(
    table: pd.DataFrame, columns: list[str], request: Request
) -> dict[str, Any]:
    if not columns or not request.labelled:
        return {}
    if not request.task.has_classes:
        values = [sparse_numbers(table, column, request.path) for column in columns]
        return {"labels": np.stack(values, 1).astype(np.float32)}
    if not request.task.is_exclusive and len(columns) > 1:
        flags = np.stack([_flags(table[column], request.path) for column in columns], 1)
        return {"labels": flags if (flags < 0).any() else flags > 0, "classes": columns}
    if len(columns) > 1:
        raise MutamorphError("data.label_column: classification takes one column. Check `task`.")
    codes, distinct = table[columns[0]].factorize()
    cells = _whole_numbers(pd.Series(distinct)).to_numpy(object)[codes].tolist()
    if request.task.is_exclusive:
        return labels_from_names(cells, request.task, request.path)
    sets = [{name.strip(" []\"'") for name in re.split("[;,|]", cell)} - {""} for cell in cells]
    return labels_from_sets(sets) if any(sets) else {}


def other_columns(table: pd.DataFrame, used: Iterable[str]) -> dict[str, Any]:
    taken = {name.casefold() for name in used}
    return {name: table[name].array for name in table if name.casefold() not in taken}


def sparse_numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    """NaN where a cell is empty, or marked as empty."""
    filled = ~table[column].isin(NO_NUMBER).to_numpy(bool)
    if filled.all():
        return numbers(table, column, path)
    values = np.full(len(table), np.nan)
    values[filled] = numbers(table[[column]][filled], column, path)
    return values


def listed_images(request: Request) -> Dataset:
    table, files, labels = read_rows(request, "file")
    names = table[files].str.replace("\\", "/")
    images = _found(names, request.image_folder(request.path.parent), request.path)
    details = other_columns(table, [files, *labels])
    return replace(images, details=details, **labels_from_columns(table, labels, request))


def locate_udacity(path: Path, _split: str) -> Path:
    return path / "driving_log.csv" if path.is_dir() else path


def read_udacity(request: Request) -> Dataset:
    """The centre frames. The log holds the recorder's own paths, so only file names count."""
    path, columns = request.path, ["center", "left", "right", "steering"]
    table = read_delimited(path, columns=columns, header=False, encoding=request.encoding)
    table = table[~table["center"].str.casefold().isin(["center", "centre"])]
    names = table["center"].map(lambda cell: PureWindowsPath(cell).name)
    images = _found(names, request.image_folder(path.parent / "IMG"), path)
    return replace(images, **labels_from_columns(table, ["steering"], request))


def _named_labels(request: Request) -> list[str]:
    named = request.data.label_column
    return [named] if isinstance(named, str) else named or []


def _usual(header: Iterable[str], role: str) -> list[str]:
    spelling = {str(column).casefold(): column for column in header}
    return [spelling[name] for name in _USUAL_NAMES[role] if name in spelling]


def _found(names: pd.Series, folder: Path, path: Path) -> Dataset:
    found = []
    for name in names:
        # macOS and other systems store an accent in different ways.
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        found.append(next((each for each in spellings if (folder / each).is_file()), ""))
    if (lost := names[[not name for name in found]]).size:
        others = f", and neither are {some(lost.iloc[1:], 200)}" if lost.size > 1 else ""
        raise MutamorphError(
            f"{path}, line {lost.index[0]}: '{lost.iloc[0]}' is no file in {folder.resolve()}"
            f"{others}. Correct the table, or set data.images to the folder."
        )
    if (repeated := names[names.duplicated()]).size:
        raise MutamorphError(
            f"{path}, line {repeated.index[0]}: '{repeated.iloc[0]}' is listed twice. Keep one "
            "row; several labels go in one cell, as `cat;dog`."
        )
    return image_files(folder, found, files=[path])


def _whole_numbers(cells: pd.Series) -> pd.Series:
    """One empty cell makes pandas and spreadsheets write the class 3 as 3.0."""
    return cells.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def _flags(cells: pd.Series, path: Path) -> np.ndarray:
    flags = _whole_numbers(cells).str.casefold().map(_FLAGS)
    if (odd := cells[flags.isna()]).size:
        raise MutamorphError(
            f"{path}, line {odd.index[0]}: '{odd.iloc[0]}' in column '{cells.name}' is neither "
            "1 nor 0. Correct it."
        )
    return flags.to_numpy(np.int8)
