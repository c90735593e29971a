"""Tables with a row an input: their label columns, and those that list image files."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.dataset import Dataset
from mutamorph.core.delimited import numbers, read_delimited
from mutamorph.core.errors import MutamorphError, some
from mutamorph.data.formats.folders import image_files
from mutamorph.data.formats.request import Request, labels_from_names, labels_from_sets

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}
_USUAL_NAMES = {
    "file": ("file", "filename", "file_name", "path", "filepath", "image", "image_path", "name"),
    "text": ("text", "sentence"),
    "label": ("label", "labels", "class", "target"),
}


def read_rows(request: Request, inputs: str | None) -> tuple[pd.DataFrame, str, list[str]]:
    """The table, its column of `inputs` ("file" or "text"), and its label columns."""
    data, path = request.data, request.path
    labels = [data.label_column] if isinstance(data.label_column, str) else data.label_column or []
    named = [data.input_column] if data.input_column else data.columns or []
    required = [*named, *(labels if request.labelled else [])]
    table = read_delimited(path, columns=required, encoding=request.encoding)
    spelling = {str(column).casefold(): column for column in table}

    def usual(role: str) -> list[str]:
        return [spelling[name] for name in _USUAL_NAMES[role] if name in spelling][:1]

    found = named or (usual(inputs) if inputs else [""])
    if not found:
        raise MutamorphError(
            f"{path} has no column '{inputs}', only {some(table, 12):.300}. Set data.input_column."
        )
    return table, found[0], labels or usual("label")


def labels_from_columns(
    table: pd.DataFrame, columns: list[str], request: Request
) -> dict[str, Any]:
    if not columns or not request.labelled:
        return {}
    if not request.task.has_classes:
        values = [sparse_numbers(table, column, request.path) for column in columns]
        return {"labels": np.stack(values, 1).astype(np.float32)}
    if not request.task.is_exclusive and len(columns) > 1:
        flags = [_flags(table[column], request.path) for column in columns]
        return {"labels": np.stack(flags, 1), "classes": columns}
    if len(columns) > 1:
        raise MutamorphError("data.label_column: classification takes one column. Check `task`.")
    cells = _whole_numbers(table[columns[0]]).tolist()
    if request.task.is_exclusive:
        return labels_from_names(cells, request.task, request.path)
    sets = [{name.strip(" []\"'") for name in re.split("[;,|]", cell)} - {""} for cell in cells]
    return labels_from_sets(sets) if any(sets) else {}


def sparse_numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    """NaN where a cell is empty."""
    filled = (table[column] != "").to_numpy(bool)
    values = np.full(len(table), np.nan)
    values[filled] = numbers(table.loc[filled, [column]], column, path)
    return values


def read_image_table(request: Request) -> Dataset:
    table, files, labels = read_rows(request, "file")
    names = table[files].str.replace("\\", "/")
    images = _listed_images(names, request.image_folder(request.path.parent), request.path)
    return replace(images, **labels_from_columns(table, labels, request))


def locate_udacity(path: Path, _split: str) -> Path:
    return path / "driving_log.csv" if path.is_dir() else path


def read_udacity(request: Request) -> Dataset:
    """The centre frames. The log holds the recorder's own paths, so only file names count."""
    path, columns = request.path, ["center", "left", "right", "steering"]
    table = read_delimited(path, columns=columns, header=False, encoding=request.encoding)
    table = table[~table["center"].str.casefold().isin(["center", "centre"])]
    names = table["center"].map(lambda cell: PureWindowsPath(cell).name)
    images = _listed_images(names, request.image_folder(path.parent / "IMG"), path)
    return replace(images, **labels_from_columns(table, ["steering"], request))


def _listed_images(names: pd.Series, folder: Path, path: Path) -> Dataset:
    found = []
    for line, name in names.items():
        # macOS and other systems store an accent in different ways.
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        found.append(next((each for each in spellings if (folder / each).is_file()), ""))
        if not found[-1]:
            raise MutamorphError(
                f"{path}, line {line}: '{name}' is no file in {folder.resolve()}. Correct the "
                "row, or set data.images to the folder."
            )
    if (repeated := names[names.duplicated()]).size:
        raise MutamorphError(
            f"{path}, line {repeated.index[0]}: '{repeated.iloc[0]}' is listed twice. Keep one "
            "row; several labels go in one cell, as `cat;dog`."
        )
    return image_files(folder, found, files=[path])


def _whole_numbers(cells: pd.Series) -> pd.Series:
    """One empty cell makes pandas and spreadsheets write the class 3 as 3.0."""
    return cells.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def _flags(cells: pd.Series, path: Path) -> np.ndarray:
    flags = _whole_numbers(cells).str.casefold().map(_FLAGS)
    if (odd := cells[flags.isna()]).size:
        raise MutamorphError(
            f"{path}, line {odd.index[0]}: '{odd.iloc[0]}' in column '{cells.name}' is neither "
            "1 nor 0. Correct it."
        )
    return flags.to_numpy(bool)
