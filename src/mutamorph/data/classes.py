"""Names a model's outputs, and labels a data set by them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutamorph.core.class_names import REMEDY, output_indices
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.tasks.base import NO_CLASS
from mutamorph.data.formats.request import read_lines
from mutamorph.data.settings import DataConfig


class ClassList(NamedTuple):
    names: list[str]
    origin: str
    """The file or argument that lists them."""


def listed_classes(data: DataConfig) -> ClassList | None:
    if data.classes is None:
        return None
    names = [line for _, line in read_lines(Path(data.classes))]
    if not names:
        raise MutamorphError(f"{data.classes} is empty. List the class names, one a line.")
    return ClassList(names, data.classes)


def output_classes(
    listed: ClassList | None, own: list[str] | None, outputs: int, found: Callable[[], list[str]]
) -> list[str]:
    """A name for each output: the user's list, the model's `own`, or those `found` in the data."""
    if listed:
        if len(listed.names) != outputs:
            raise MutamorphError(
                f"{listed.origin} lists {len(listed.names)} classes, but the model has {outputs} "
                "outputs. List one class for each output, with no heading."
            )
        return listed.names
    if own and len(own) == outputs:
        return own
    names = found()
    if all(name.isdecimal() and int(name) < outputs for name in names):
        return [str(index) for index in range(outputs)]
    if len(names) != outputs or all(name.isdecimal() for name in names):
        raise MutamorphError(
            f"The data has {len(names)} classes ({some(names)}) and the model {outputs} outputs, "
            f"so which is which cannot be told. {REMEDY}, or set data.labelled: false."
        )
    return names


def with_output_labels(dataset: Dataset, classes: list[str]) -> Dataset:
    """The same inputs, labelled by the model's output indices."""
    labels = dataset.labels
    if labels is None or dataset.classes is None:
        return replace(dataset, classes=classes)
    used = np.flatnonzero(labels.any(0)) if labels.ndim > 1 else np.unique(labels[labels >= 0])
    indices = output_indices([dataset.classes[index] for index in used], classes)
    if labels.ndim > 1:
        aligned = np.zeros((len(labels), len(classes)), bool)
        np.logical_or.at(aligned.T, indices, labels.T[used])
    else:
        lookup = np.full(len(dataset.classes) + 1, NO_CLASS)
        lookup[used] = indices
        aligned = lookup[labels]
    return replace(dataset, labels=aligned, classes=classes)
