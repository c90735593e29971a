"""The human check's folder, and the sheet in it that a person fills in. It loads no torch."""

from pathlib import Path, PureWindowsPath

import pandas as pd

from mutamorph.core.delimited import read_delimited
from mutamorph.core.errors import MutamorphError

SHEET, KEY, PICTURES = "sheet.csv", "key.parquet", "pictures"
_ANSWERS: dict[str, bool | None] = {
    **dict.fromkeys(("yes", "y", "true", "1", "valid"), True),
    **dict.fromkeys(("no", "n", "false", "0", "invalid"), False),
    **dict.fromkeys(("", "?", "unsure"), None),
}


def read_sheet(path: Path, pictures: list[str]) -> pd.Series:
    """Whether each of `pictures` is valid, or NA. Rows may be sorted, deleted or left empty."""
    sheet = read_delimited(path, columns=["picture", "valid"])
    answers: dict[str, bool | None] = dict.fromkeys(pictures)
    for line, cell, written in sheet[["picture", "valid"]].itertuples():
        picture, place = PureWindowsPath(cell).name.lower(), f"{path}, line {line}"
        if written.casefold() not in _ANSWERS:
            raise MutamorphError(
                f"{place}: {written!r:.60} in column 'valid' is no answer. Write yes or no, or "
                "leave it empty."
            )
        if (answer := _ANSWERS[written.casefold()]) is None:
            continue
        if picture not in answers:
            raise MutamorphError(
                f"{place}: {cell!r:.60} is not a picture of this sample. Restore its name, which "
                f"looks like {pictures[0]}."
            )
        if answers[picture] not in (None, answer):
            raise MutamorphError(f"{place}: {picture} has both answers. Keep one of its rows.")
        answers[picture] = answer
    return pd.Series(list(answers.values()), dtype="boolean")
