"""Texts: in a table, in class folders as IMDB's, and TREC's questions."""

import re
from pathlib import Path

from mutamorph.core.dataset import Dataset, objects, positions
from mutamorph.core.delimited import read_text
from mutamorph.core.errors import MutamorphError
from mutamorph.data.formats.folders import class_of
from mutamorph.data.formats.labelled_rows import labels_from_columns, other_columns, read_rows
from mutamorph.data.formats.request import Request, labels_from_names, list_files, read_lines


def read_text_table(request: Request) -> Dataset:
    table, texts, columns = read_rows(request, "text")
    labels = labels_from_columns(table, columns, request)
    items = objects(table[texts].tolist())
    details = other_columns(table, [texts, *columns])
    return Dataset(positions(len(table)), items, files=[request.path], details=details, **labels)


def read_text_folder(request: Request) -> Dataset:
    found, skipped = list_files(request.path, ("txt",))
    # IMDB keeps lists of links beside its class folders, and unlabelled reviews in `unsup`.
    is_by_class = any(map(class_of, found))
    names = [name for name in found if not is_by_class or class_of(name) not in ("", "unsup")]
    files = [request.path / name for name in names]
    texts = [read_text(file, request.encoding).strip() for file in files]
    labels = labels_from_names([class_of(name) for name in names], request.task, request.path)
    skipped += sorted(set(found) - set(names))
    return Dataset(
        objects(names),
        objects(texts),
        files=files,
        skipped=skipped,
        has_sorted_classes=True,
        **labels,
    )


def read_trec(request: Request) -> Dataset:
    """The six coarse classes, or the fifty fine ones with `label_column: fine`."""
    path = request.path
    rows = [_question(*line, path) for line in read_lines(path, request.encoding)]
    names = [row["fine" if request.data.label_column == "fine" else "coarse"] for row in rows]
    labels = labels_from_names(names, request.task, path)
    texts = objects([row["text"] for row in rows])
    return Dataset(positions(len(rows)), texts, files=[path], **labels)


def _question(number: int, line: str, path: Path) -> re.Match[str]:
    if match := re.fullmatch(r"(?P<fine>(?P<coarse>[A-Za-z]+):\S+)\s*(?P<text>.*)", line):
        return match
    raise MutamorphError(f"{path}, line {number}: write it as `COARSE:fine question`.")
