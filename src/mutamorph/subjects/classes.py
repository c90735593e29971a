"""Matches a data set's class names to a model's outputs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mutamorph.config.data import DataConfig
from mutamorph.errors import MutamorphError, some
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.formats.request import read_lines
from mutamorph.subjects.tasks import NO_CLASS

_SYNSET = re.compile(r"^(n\d{8})\s+(.+)")
_REMEDY = "Set data.classes to a file of class names, one a line, in the model's output order"


def listed_classes(data: DataConfig) -> list[str] | None:
    if data.classes is None:
        return None
    names = [line for _, line in read_lines(Path(data.classes))]
    if not names:
        raise MutamorphError(f"{data.classes} is empty. List the class names, one a line.")
    return names


def short_name(name: str) -> str:
    """`tench` for `n01440764 tench, Tinca tinca`."""
    synset = _SYNSET.match(name)
    return synset[2].partition(",")[0] if synset else name


def output_classes(
    data: DataConfig, own: list[str] | None, outputs: int, found: Callable[[], list[str]]
) -> list[str]:
    """A name for each output: the user's list, the model's `own`, or those `found` in the data."""
    if listed := listed_classes(data):
        if len(listed) != outputs:
            raise MutamorphError(
                f"{data.classes} lists {len(listed)} classes, but the model has {outputs} outputs. "
                "List one class a line for each output, with no heading."
            )
        return listed
    if own and len(own) == outputs:
        return own
    names = found()
    if all(name.isdecimal() and int(name) < outputs for name in names):
        return [str(index) for index in range(outputs)]
    if len(names) != outputs or all(name.isdecimal() for name in names):
        raise MutamorphError(
            f"The data has {len(names)} classes ({some(names)}) and the model {outputs} outputs, "
            f"so which is which cannot be told. {_REMEDY}, or set data.labelled: false."
        )
    return names


def output_indices(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """The position in `classes` of each name."""
    tiers: list[dict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
    for index, name in enumerate(classes):
        for tier, spellings in zip(tiers, ([name], [_plain(name)], _aliases(name)), strict=True):
            for spelling in spellings:
                tier[spelling].add(index)
    if not any(name.isdecimal() for name in classes):
        tiers[2].update({str(index): {index} for index in range(len(classes))})
    matches = [tiers[0][name] or tiers[1][_plain(name)] or tiers[2][_plain(name)] for name in names]
    if unclear := [name for name, match in zip(names, matches, strict=True) if len(match) != 1]:
        raise MutamorphError(
            f"Classes in the data match none, or several, of the model's: {some(unclear)}. The "
            f"model's are {some(map(short_name, classes))}. {_REMEDY}, or set data.labelled: false."
        )
    return np.array([min(match) for match in matches], np.int64)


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


def _plain(name: str) -> str:
    if name.isdecimal():
        return str(int(name))
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip(" \"'").casefold()


def _aliases(name: str) -> list[str]:
    synset = _SYNSET.match(name)
    words = [synset[1], *synset[2].split(",")] if synset else name.split(",")
    return [_plain(word) for word in words]
