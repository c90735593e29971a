"""Names a model's outputs, and labels a data set by them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutamorph.core.class_names import REMEDY, may_mean_no_label, means_no_label, output_indices
from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.spatial.answers import MaskLabel
from mutamorph.core.tasks.base import NO_CLASS
from mutamorph.data.formats.request import read_lines
from mutamorph.data.settings import DataConfig

_SAMPLE_SIZES = (32, 512)
_VOC_TO_COCO = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
"""Models that were trained on COCO come with either spelling."""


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
    names = _without_marks(found(), lambda doubtful: len(doubtful) == outputs)
    if all(name.isdecimal() and int(name) < outputs for name in names):
        return [str(index) for index in range(outputs)]
    is_in_doubt = all(map(str.isdecimal, names)) and sorted(names) != sorted(names, key=int)
    if len(names) != outputs or is_in_doubt:
        raise MutamorphError(
            f"The data has {len(names)} classes ({some(names)}) and the model {outputs} outputs, "
            f"so which is which cannot be told. {REMEDY}, or set data.labelled: false."
        )
    return names


def spatial_classes(
    listed: ClassList | None, own: list[str] | None, outputs: int, data: Dataset
) -> list[str] | None:
    """The same for a detector or a segmenter. A detector does not show its number of classes, and
    without any names they stay numbers."""
    if data.labels is not None and (not data.classes or not (listed or own)):
        _check_numbers(data, outputs or len(listed.names if listed else own or ()))
    if listed:
        return output_classes(listed, None, outputs or len(listed.names), list)
    if own:
        return own
    if data.labels is not None and data.classes and not data.numbers_classes:
        raise MutamorphError(
            f"The labels name their classes, and the model numbers them. {REMEDY}."
        )
    return data.classes


def training_classes(listed: ClassList | None, found: list[str] | None) -> list[str] | None:
    """The outputs of a model that is yet to be trained on data with the `found` classes."""
    if listed or not found:
        return listed.names if listed else None

    def are_classes(names: list[str]) -> bool:
        marks = {"-1"} if set(names) == {"-1", "0", "1"} else {"None", "-"} & set(names)
        if marks:
            raise MutamorphError(
                f"The training labels hold '{min(marks)}', which may be a class or stand for no "
                f"label. {REMEDY}."
            )
        others = {name for name in names if not may_mean_no_label(name)}
        if "-1" in names:
            return others == {"1"} or any(name.startswith("-") for name in others)
        return not all(map(str.isdecimal, others))

    names = _without_marks(found, are_classes)
    if names and all(map(str.isdecimal, names)):
        return [str(index) for index in range(max(map(int, names)) + 1)]
    return names


def numbered_order(
    data: Dataset, outputs: int, predict: Callable[[Dataset], np.ndarray]
) -> list[str] | None:
    """The outputs' names, if folders are numbered so that more than one order is usual.

    `ImageFolder` sorts names as text, and so makes the folder `10` output 2. The order in which
    the model agrees with the labels is the one that it was trained in.
    """
    names = [name for name in data.classes or [] if not may_mean_no_label(name)]
    if not (data.has_sorted_classes and names and all(map(str.isdecimal, names))):
        return None
    if not (orders := _usual_orders(names, outputs)) or data.labels is None:
        return None
    labels = np.stack([np.asarray(with_output_labels(data, order).labels) for order in orders])
    labels, firsts = np.unique(labels, axis=0, return_index=True)
    telling = np.flatnonzero((labels != labels[0]).any(0))
    if not len(telling):
        return None
    for size in _SAMPLE_SIZES:
        rows = telling[np.linspace(0, len(telling) - 1, min(size, len(telling))).astype(int)]
        hits = labels[:, rows] == predict(data.take(rows))
        second, best = np.argsort(hits.sum(1), kind="stable")[-2:]
        wins, losses = (hits[best] > hits[second]).sum(), (hits[best] < hits[second]).sum()
        is_most = 2 * wins > (labels[best, rows] != labels[second, rows]).sum()
        if (is_most and wins >= 4 * losses) or wins - losses > 3 * np.sqrt(wins + losses):
            return orders[firsts[best]]
    raise MutamorphError(
        "The class folders are numbered, and the model's answers fit neither their order as "
        "numbers (1, 2, ..., 10) nor ImageFolder's order as text (1, 10, ..., 2). "
        f"{REMEDY}, or check the weights and `preprocess`."
    )


def with_output_labels(dataset: Dataset, classes: list[str]) -> Dataset:
    """The same inputs, labelled by the model's output indices."""
    labels = dataset.labels
    if labels is None or dataset.classes is None:
        return replace(dataset, classes=classes)
    if labels.dtype == object:
        return replace(
            dataset, labels=_relabelled(labels, dataset.classes, classes), classes=classes
        )
    used = np.flatnonzero(labels.any(0)) if labels.ndim > 1 else np.unique(labels[labels >= 0])
    names = [dataset.classes[index] for index in used]
    indices = output_indices(names, classes, are_labels=True)
    if labels.ndim == 1:
        lookup = np.full(len(dataset.classes) + 1, NO_CLASS)
        lookup[used] = indices
        return replace(dataset, labels=lookup[labels], classes=classes)
    aligned = np.zeros((len(labels), len(classes)), np.int8)
    for name, index, column in zip(names, indices, labels.T[used], strict=True):
        if index != NO_CLASS:
            rows = (column != 0) & (aligned[:, index] != 1)
            aligned[rows, index] = column[rows]
        elif name.casefold() != "none":
            aligned[column > 0] = NO_CLASS
    return replace(dataset, labels=aligned if (aligned < 0).any() else aligned > 0, classes=classes)


def _check_numbers(data: Dataset, outputs: int) -> None:
    """Labels whose numbers are taken for the model's must not go beyond its classes."""
    if not outputs or data.labels is None or (data.classes and not data.numbers_classes):
        return
    sample = data.labels[:: max(1, len(data) // _SAMPLE_SIZES[0])]
    found = [int(label.present.max(initial=0)) for label in sample if label]
    if (highest := max(len(data.classes or ()) - 1, *found, 0)) >= outputs:
        remedy = REMEDY if data.classes else "Number them as the model does"
        raise MutamorphError(
            f"The labels number their classes up to {highest}, and the model only up to "
            f"{outputs - 1}. {remedy}, or set data.labelled: false."
        )


def _relabelled(labels: np.ndarray, own: list[str], classes: list[str]) -> np.ndarray:
    """Boxes or masks. Only the classes that occur must be the model's."""
    if own == classes:
        return labels
    twins = _VOC_TO_COCO | {coco: voc for voc, coco in _VOC_TO_COCO.items()}
    own = [twins[n] if n not in classes and twins.get(n) in classes else n for n in own]
    # Pixels of a class such as `unlabeled` count for nothing.
    match = partial(output_indices, are_labels=any(isinstance(one, MaskLabel) for one in labels))
    try:
        order = match(own, classes)  # This spares reading every mask.
    except MutamorphError:
        found = {int(index) for label in labels if label for index in label.present}
        used, order = sorted(found & set(range(len(own)))), np.arange(len(own))
        order[used] = match([own[index] for index in used], classes)
    return objects([label and label.relabelled(order) for label in labels])


def _without_marks(names: list[str], are_classes: Callable[[list[str]], bool]) -> list[str]:
    """Drops the marks for no label. Those that may be classes stay if `are_classes` says so."""
    doubtful = [name for name in names if not means_no_label(name)]
    certain = [name for name in doubtful if not may_mean_no_label(name)]
    return doubtful if doubtful != certain and are_classes(doubtful) else certain


def _usual_orders(names: list[str], outputs: int) -> list[list[str]]:
    """A split may lack some folders, so the numbers from 0 and from 1 are tried as well."""
    numbers = sorted(set(map(int, names)))
    is_padded = any(name != str(int(name)) for name in names)
    if is_padded or (outputs <= 10 and numbers[-1] < outputs):
        return []
    counts = [numbers] if len(numbers) == outputs else [range(outputs), range(1, outputs + 1)]
    fitting = [list(map(str, count)) for count in counts if set(numbers) <= set(count)]
    return [order for count in fitting for order in (count, sorted(count))]
