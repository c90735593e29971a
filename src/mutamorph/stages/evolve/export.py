"""The test set with the new inputs, as files that mutamorph and other tools read."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.class_names import folder_names
from mutamorph.core.files import StrPath, atomic
from mutamorph.core.progress import progress
from mutamorph.data.images import encode_image
from mutamorph.stages.mutation.result import Mutant
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable, write_csv

_PROVENANCE = ["origin", "source", "seed_split", "searched_against", "fault", "distance"]


def export_augmented(subject: Subject, new_inputs: ResultTable, folder: StrPath) -> None:
    """A folder a class under `images`, for classification. provenance.csv has a row a file."""
    homes, rows = folder_names(subject.classes or []) if subject.task.is_exclusive else [], []
    with atomic(folder) as scratch:
        for name, content, label, provenance in progress(_inputs(subject, new_inputs), "exporting"):
            file = Path("images", homes[int(label)] if homes else "", name)
            (scratch / file.parent).mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, scratch / file)
            else:
                (scratch / file).write_bytes(content)
            rows.append({"file": file.as_posix(), **_label_cells(subject, label), **provenance})
        table = pd.DataFrame(rows)
        columns = [*table.columns.difference(_PROVENANCE, sort=False), *_PROVENANCE]
        write_csv(scratch / "provenance.csv", table.reindex(columns=columns))
        if homes:
            (scratch / "classes.txt").write_text("\n".join(homes) + "\n", encoding="utf-8")


def _inputs(
    subject: Subject, new_inputs: ResultTable
) -> Iterator[tuple[str, Path | bytes, Any, dict[str, Any]]]:
    """File name, content, label and provenance. A test input without a label is left out."""
    test, task = subject.dataset("test"), subject.task
    assert test.labels is not None
    for row in np.flatnonzero(task.is_labelled(test.labels)):
        item, label = test.items[row], task.stored(test.labels[row])
        if isinstance(item, np.ndarray):
            content, suffix = encode_image(item), ".png"
        else:
            content, suffix = item if test.is_on_disk else item.read_bytes(), item.suffix
        yield f"test-{row}{suffix}", content, label, {"origin": "test", "source": test.names[row]}
    notes = new_inputs.notes
    for index, new in enumerate(new_inputs.frame.drop_duplicates("image").itertuples()):
        fault = Mutant.parse(new.target).describe()
        values = notes["suite"], new.seed_name, notes["pool"], new.target, fault, new.distance
        yield f"new-{index}.png", new.image, new.label, dict(zip(_PROVENANCE, values, strict=True))


def _label_cells(subject: Subject, label: Any) -> dict[str, Any]:
    if subject.task.has_classes:
        return {"label": subject.task.describe(label, subject.classes)}
    return {"label": label[0]} if len(label) == 1 else {f"label{i}": v for i, v in enumerate(label)}
