"""What every reader gets, and the steps that they share."""

import gzip
import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from mutamorph.core.class_names import means_no_label
from mutamorph.core.dataset import Column, Decoding
from mutamorph.core.delimited import read_text
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes, MaskLabel
from mutamorph.core.tasks.base import NO_CLASS, Task
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.data.formats.registry import FORMATS
from mutamorph.data.settings import DataConfig

_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


@dataclass(frozen=True)
class Request:
    path: Path
    data: DataConfig
    task: Task
    labelled: bool = True
    trained_columns: tuple[Column, ...] = ()

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.data.pixel_range, self.data.background)

    @property
    def encoding(self) -> str:
        return self.data.encoding or FORMATS[self.data.format].encoding

    def image_folder(self, usual: Path) -> Path:
        return Path(self.data.images).expanduser() if self.data.images else usual


def wants(task: Task, label: type[Boxes | MaskLabel]) -> bool:
    """Whether the task's labels are of this kind."""
    return isinstance(task, SpatialTask) and (task.answer is Boxes) == (label is Boxes)


def class_labels_error(origin: object, task: Task) -> MutamorphError:
    return MutamorphError(
        f"{origin} has a label for each whole image, which {task.name} cannot use. Set "
        "data.labelled: false, or use one of the formats coco, voc, yolo and masks."
    )


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            return stream.read()
    except (OSError, EOFError) as error:
        raise MutamorphError(f"{path} cannot be read: {error}. Check the path and file.") from None


def read_lines(path: Path, encoding: str = "utf-8-sig") -> list[tuple[int, str]]:
    """The lines that hold anything, stripped, with their numbers."""
    lines = map(str.strip, read_text(path, encoding).split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def list_files(folder: Path, suffixes: Collection[str]) -> tuple[list[str], list[str]]:
    """Sorted relative paths with one of `suffixes`, and the other files that are not litter."""
    if not folder.is_dir():
        raise MutamorphError(f"{folder} is not a folder. Name one, or change data.format.")
    found = []
    for parent, children, files in os.walk(folder, followlinks=True, onerror=_unreadable):
        here = Path(parent)
        above = {here.resolve(), *here.resolve().parents}
        children[:] = [
            c for c in children if not _is_litter(c) and (here / c).resolve() not in above
        ]
        if ".snakemake" in os.listdir(parent):  # noqa: PTH208
            children[:] = set(children) - {"results", "logs"}
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        found += [prefix + name for name in files if not _is_litter(name)]
    found.sort()
    wanted = [name.rpartition(".")[2].lower() in suffixes for name in found]
    pairs = list(zip(found, wanted, strict=True))
    return [name for name, keep in pairs if keep], [name for name, keep in pairs if not keep]


def labels_from_names(names: Sequence[str], task: Task, origin: Path) -> dict[str, Any]:
    """A data set's `labels` and `classes`, from one name an input; `""` is no label."""
    if all(_is_no_number(name) or (task.has_classes and name == "-1") for name in set(names)):
        return {}
    if not task.has_classes:
        try:
            values = [[np.nan if _is_no_number(name) else float(name)] for name in names]
            return {"labels": np.array(values, np.float32)}
        except ValueError as error:
            raise MutamorphError(
                f"{origin}: regression needs numbers as labels; {error}."
            ) from None
    if not task.is_exclusive:
        return labels_from_sets([[name] if name else [] for name in names])
    classes, index = classes_among(filter(None, names))
    labels = np.fromiter(map(index.get, names, repeat(NO_CLASS)), np.int64, len(names))
    return {"labels": labels, "classes": classes}


def labels_from_sets(
    sets: Sequence[Collection[str]],
    classes: list[str] | None = None,
    unknown: Sequence[Collection[str]] = (),
) -> dict[str, Any]:
    """`unknown` holds each input's classes that count as neither present nor absent."""
    if classes:
        index = {name: position for position, name in enumerate(classes)}
    else:
        classes, index = classes_among(name for names in sets for name in names)
    labels = np.zeros((len(sets), len(classes)), np.int8 if any(unknown) else bool)
    for value, rows in ((True, sets), (NO_CLASS, unknown)):
        for row, names in enumerate(rows):
            labels[row, [index[name] for name in names]] = value
    return {"labels": labels, "classes": classes}


def labels_from_array(values: np.ndarray, task: Task, origin: Path | str) -> dict[str, Any]:
    if task.is_spatial:
        raise class_labels_error(origin, task)
    rows = values.reshape(len(values), -1)
    if values.dtype.kind in "US":
        return labels_from_names(rows[:, 0].astype(str).tolist(), task, Path(origin))
    if not task.has_classes:
        return {"labels": rows.astype(np.float32)}
    is_flags = rows.shape[1] > 1 and bool(np.isin(rows, (0, 1)).all())
    if not task.is_exclusive and is_flags:
        return {"labels": rows.astype(bool), "classes": [str(n) for n in range(rows.shape[1])]}
    if is_flags and (rows.sum(1) == 1).all():
        rows = rows.argmax(1)[:, None]
    # PyTorch's losses ignore -100.
    rows = np.where(np.isnan(rows) | (rows == -100), NO_CLASS, rows.astype(np.float64))
    if not task.is_exclusive or rows.shape[1] > 1 or (rows % 1 != 0).any() or (rows < -1).any():
        wanted = "one class index" if task.is_exclusive else "a row of 0s and 1s"
        raise MutamorphError(
            f"{origin}: {task.name} needs {wanted} an input. Check `task` and labels."
        )
    numbers = np.unique(rows[rows >= 0]).astype(np.int64)
    labels = np.where(rows[:, 0] < 0, NO_CLASS, np.searchsorted(numbers, rows[:, 0]))
    return {"labels": labels, "classes": [str(number) for number in numbers]}


def classes_among(names: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    """`Cat` and `cat` are one class, spelt the commoner way; the letters `A` and `a` are two."""
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in Counter(names).most_common():
        key = unicodedata.normalize("NFKC", name).casefold() if len(name) > 1 else name
        spelling[name] = usual.setdefault(key, name)
    positions = {name: position for position, name in enumerate(sorted(usual.values()))}
    return list(positions), {name: positions[chosen] for name, chosen in spelling.items()}


def _is_no_number(name: str) -> bool:
    return not name or (means_no_label(name) and name != "-100")


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _unreadable(error: OSError) -> None:
    raise MutamorphError(f"{error.filename} cannot be listed: {error.strerror}.")
