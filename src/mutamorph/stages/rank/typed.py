"""The labels that a person typed into a queue, as the model's errors. It loads no torch."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mutamorph.core.class_names import MISSING, output_indices, short_name
from mutamorph.core.delimited import as_text, numbers, read_delimited
from mutamorph.core.errors import MutamorphError, some, suggest
from mutamorph.core.files import StrPath
from mutamorph.core.tasks.base import Task

type Sheet = StrPath | pd.DataFrame
_KEYS = ("id", "name", "source")
"""A row is matched by the first of these that it has. Only `id` outlives a change of the data."""
NOT_TYPED = (
    "boxes and masks cannot be typed into a queue. Label the images in your own tool, and move "
    "them to `validation`."
)


class Typed(NamedTuple):
    rows: pd.DataFrame
    """The features of the labelled inputs and their copies, with `label` and its `error`."""
    problems: list[str]
    """What was typed but could not be used. Those inputs stay in the queue."""


def read_typed(
    sheets: Iterable[Sheet], features: pd.DataFrame, task: Task, classes: Sequence[str] | None
) -> Typed:
    inputs, problems = features[features["relation"] == ""], []
    labels: dict[str, list[np.ndarray]] = {}
    for sheet in sheets:
        origin = "typed" if isinstance(sheet, pd.DataFrame) else str(sheet)
        if task.is_spatial:
            problems.append(f"{origin}: {NOT_TYPED}")
            continue
        try:
            rows = _filled_rows(sheet, origin)
            ids = _ids(rows, inputs, origin)
            values, faults = _labels(rows, task, classes, inputs["answer"].iloc[0], origin)
        except MutamorphError as error:
            problems.append(f"{error} None of its labels were used.")
            continue
        if len(lost := rows.index[ids.isna()]):
            faults.append(
                f"{origin}: the inputs of line {some(lost)} are not among today's, so their labels "
                "were not used. If only their size or format changed, delete the column `id`."
            )
        problems += faults
        for line, own in ids.dropna().items():
            if line in values:
                labels.setdefault(own, []).append(values[line])
    if torn := [own for own, each in labels.items() if len(np.unique(each, axis=0)) > 1]:
        names = inputs.loc[inputs["id"].isin(torn), "name"]
        problems.append(f"Two different labels were typed for {some(names)}. Keep one of each.")
    rows = inputs[inputs["id"].isin(labels.keys() - set(torn))]
    typed, errors = [labels[own][0] for own in rows["id"]], np.zeros(0)
    if typed:
        answers = [task.restored(answer, len(classes or ())) for answer in rows["answer"]]
        errors = task.errors(np.array(answers), np.array(typed))
    shown = classes and list(map(short_name, classes))
    words = np.array([task.describe(task.stored(label), shown) for label in typed], str)
    return Typed(rows.assign(label=words, error=errors), problems)


def _filled_rows(sheet: Sheet, origin: str) -> pd.DataFrame:
    if isinstance(sheet, pd.DataFrame):
        cells = sheet.filter([*_KEYS, "label"]).astype("string")
        table = as_text(pa.Table.from_pandas(cells, preserve_index=False), origin)
    else:
        table = read_delimited(sheet, columns=["label"])
    table = table.rename(columns=lambda name: str(name).casefold())
    if "label" not in table or table.columns.duplicated().any():
        raise MutamorphError(f"{origin} needs one column `label`, and each other column once.")
    # A queue guards text such as -1 from spreadsheets with an apostrophe.
    table = table.apply(lambda cells: cells.str.replace(r"^'(?=[=+\-@])", "", regex=True))
    return table[table["label"] != ""]


def _ids(rows: pd.DataFrame, inputs: pd.DataFrame, origin: str) -> pd.Series:
    for key in (key for key in _KEYS if key in rows):
        known = dict(zip(inputs[key].astype(str), inputs["id"], strict=True))
        return (rows[key].str.lower() if key == "id" else rows[key]).astype(object).map(known)
    raise MutamorphError(f"{origin} has lost the column `id`, which says what each label is for.")


def _labels(
    rows: pd.DataFrame, task: Task, classes: Sequence[str] | None, answer: Any, origin: str
) -> tuple[dict[Any, np.ndarray], list[str]]:
    """Each line's label in the task's form, and the reasons why some have none."""
    if classes is None:
        rows, width = rows[~rows["label"].isin(MISSING)], np.size(answer)
        parts = rows["label"].str.split(r"\s*;\s*|,\s+", regex=True).explode().to_frame()
        counts = parts.groupby(level=0).size()
        for line in counts.index[counts != width]:
            raise MutamorphError(f"{origin}, line {line}: write {width} number(s), as `1.5; 2`.")
        values = numbers(parts, "label", origin).reshape(-1, width)
        return dict(zip(rows.index, values, strict=True)), []
    labels: dict[Any, np.ndarray] = {}
    faults = []
    for cell, lines in rows.groupby("label", sort=False).groups.items():
        names = [str(cell)] if task.is_exclusive else re.split("[;,|]", str(cell))
        # One empty cell makes pandas write the class 3 as 3.0.
        names = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", name.strip()) for name in names if name.strip()]
        is_empty = not task.is_exclusive and str(cell).casefold() == "nothing"
        try:
            found = output_indices([] if is_empty else names, classes, are_labels=True)
        except MutamorphError:
            remedy = suggest(str(cell), list(map(short_name, classes)))
            faults.append(
                f"{origin}, line {some(lines, 3)}: {cell!r:.60} is no class of the model, and was "
                f"not used. {remedy}"
            )
            continue
        if (found >= 0).all():
            label = task.restored(found[0] if task.is_exclusive else found, len(classes))
            labels |= dict.fromkeys(lines, label)
    return labels, faults[:5]
