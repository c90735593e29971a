"""How two answers differ, object by object."""

from typing import NamedTuple

import numpy as np

from mutamorph.core.spatial.geometry import Box

KINDS = LOST, PHANTOM, CHANGED_CLASS, DISPLACED = "lost", "phantom", "changed class", "displaced"
SIZES = ("small", "medium", "large")
_SIZE_BOUNDS = (32**2, 96**2)
NONE = -1


class Change(NamedTuple):
    kind: str
    source_class: int
    """`NONE` for a phantom."""
    followup_class: int
    """`NONE` for a lost object."""
    area: float
    """In the source's pixels."""
    source_score: float
    followup_score: float
    """NaN on a side that lacks the object."""
    source_box: Box
    followup_box: Box
    """In shares of the image. On a side that lacks the object, where it should be."""

    @property
    def label(self) -> int:
        return self.followup_class if self.kind == PHANTOM else self.source_class


class Difference(NamedTuple):
    checked: list[tuple[int, float]]
    """The class and area of each object that had to be on both sides."""
    changes: list[Change]
    """Those of them that were not, the gravest first."""


def size_of(area: float) -> str:
    """COCO's three sizes."""
    return SIZES[np.searchsorted(_SIZE_BOUNDS, area, "right")]
