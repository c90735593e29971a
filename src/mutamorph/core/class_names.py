"""Matches class names as people spell them to a model's outputs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mutamorph.core.errors import MutamorphError, some

_SYNSET = re.compile(r"^(n\d{8})\s+(.+)")
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A", "<NA>", "\\N")
"""How tools write an empty cell."""
_NO_LABEL = {"n/a", "nan", "null", "unlabeled", "unlabelled", "-100"}
_CLASS_OR_NO_LABEL = {"-1", "-", "none", "unknown", "missing"}

REMEDY = "Set data.classes to a file of class names, one a line, in the model's output order"


def means_no_label(name: str) -> bool:
    """Unless the model has a class of that name."""
    return name in MISSING or name.casefold() in _NO_LABEL


def may_mean_no_label(name: str) -> bool:
    """Also the marks that are a real class in many data sets."""
    return means_no_label(name) or name.casefold() in _CLASS_OR_NO_LABEL


def class_name(value: object) -> str:
    """A label or an estimator's class as text. pandas may hold the class 3 as 3.0."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value))


def short_name(name: str) -> str:
    """`tench` for `n01440764 tench, Tinca tinca`."""
    synset = _SYNSET.match(name)
    return synset[2].partition(",")[0] if synset else name


def folder_names(classes: Sequence[str]) -> list[str]:
    """A different one for each class, and valid on any system."""
    names = [re.sub(r'^\.|[\x00-\x1f<>:"/\\|?*]', "_", name)[:100] for name in classes]
    is_unique = len({name.casefold() for name in names}) == len(names) and all(names)
    return names if is_unique else [f"{index} {name}" for index, name in enumerate(names)]


def output_indices(
    names: Sequence[str], classes: Sequence[str], *, are_labels: bool = False
) -> np.ndarray:
    """The position in `classes` of each name, or -1 for a label that marks the lack of one."""
    tiers: list[dict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
    for index, name in enumerate(classes):
        for tier, spellings in zip(tiers, ([name], [_plain(name)], _aliases(name)), strict=True):
            for spelling in spellings:
                tier[spelling].add(index)
    if not any(name.isdecimal() for name in classes):
        tiers[2].update({str(index): {index} for index in range(len(classes))})
    matches = [
        set(tiers[0][name] or tiers[1][_plain(name)] or tiers[2][_plain(name)]) for name in names
    ]
    for name, match in zip(names, matches, strict=True):
        if are_labels and not match and may_mean_no_label(name):
            match.add(-1)
    if unclear := [name for name, match in zip(names, matches, strict=True) if len(match) != 1]:
        raise MutamorphError(
            f"Classes in the data match none, or several, of the model's: {some(unclear)}. The "
            f"model's are {some(map(short_name, classes))}. {REMEDY}, or set data.labelled: false."
        )
    return np.array([min(match) for match in matches], np.int64)


def _plain(name: str) -> str:
    if name.isdecimal():
        return str(int(name))
    if re.fullmatch(r"-\d*", name):
        return name
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip(" \"'").casefold()


def _aliases(name: str) -> list[str]:
    synset = _SYNSET.match(name)
    words = [synset[1], *synset[2].split(",")] if synset else name.split(",")
    return [_plain(word) for word in words]
