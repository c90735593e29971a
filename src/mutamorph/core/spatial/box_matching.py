"""Matches the boxes of a follow-up, one to one, to the moved boxes of its source."""

from dataclasses import replace
from typing import Any

import numpy as np

from mutamorph.core.spatial.answers import Boxes
from mutamorph.core.spatial.changes import (
    CHANGED_CLASS,
    DISPLACED,
    LOST,
    NONE,
    PHANTOM,
    Change,
    Difference,
)
from mutamorph.core.spatial.geometry import WHOLE, View, area, around, common, corners, iou

_MOSTLY = 0.75
"""An object is excused if the other side shows less of its box."""
_FEWEST_PIXELS = 3
"""And so is one that is smaller than this only there."""
_CRUMB_PIXELS = 6
"""A warp can break this much off an object's tip."""
_TOUCHING = 0.15
_LINES = np.linspace(0, 1, 16)
_SAMPLES = np.stack(np.meshgrid(_LINES, _LINES), -1).reshape(-1, 2)
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_ELLIPSE = (1 + np.stack([np.cos(_TURN), np.sin(_TURN)], -1)) / 2
_OUTWARD = np.array([-1, -1, 1, 1])


def box_difference(
    source: Boxes, followup: Boxes, thresholds: tuple[float, float], min_iou: float
) -> Difference:
    """An object that scores the higher threshold on one side needs the lower one on the other."""
    low, high = np.array(thresholds, np.float32)
    first, second = (one.take(one.scores >= low) for one in (source, followup))
    view, found = followup.seen_from(source), second.shares
    moved = _Moved(first, second, view)
    back, seen_back = _sampled(view.backward, found)
    needs = (first.scores >= high) & moved.is_comparable
    gives = (second.scores >= high) & (seen_back >= _MOSTLY)
    if view.moves:
        gives &= ~_is_speck(back, first, found, second) & _is_clear_of_crop(back, first)
    is_same = first.labels[:, None] == second.labels
    fits = moved.fit(found) >= min_iou
    # More pieces of an object that was cut apart, or another class for what little is left of it.
    is_piece = fits & moved.is_cut[:, None] & (is_same | ~moved.is_comparable[:, None])
    if view.moves:
        is_crumb = ((found[:, 2:] - found[:, :2]) / second.pixel).max(1) <= _CRUMB_PIXELS
        is_piece |= is_crumb & is_same & (_inside(moved.outer, found) >= min_iou)
    overlaps = iou(moved.likely[:, None], found)
    worth = 1.0 * needs[:, None] + gives + overlaps / 100 + 1e-6
    is_free: Any = np.ones(len(needs), bool), np.ones(len(gives), bool)
    kept = _assign(worth * (fits & is_same), is_free)
    gives &= ~is_piece.any(0)
    is_due = needs[:, None] | gives
    swapped = _assign(worth * (fits & is_due), is_free)
    # In a crowd, a doubtful box that is merely near is more likely another object.
    are_sure = (first.scores >= high)[:, None] & (second.scores >= high)
    is_near = (overlaps > _TOUCHING) | (are_sure & _are_near(moved.likely, found))
    shifted = _assign(worth * (is_same & is_due & is_near), is_free)
    lost = [(row, NONE) for row in np.flatnonzero(needs & is_free[0])]
    phantoms = [(NONE, column) for column in np.flatnonzero(gives & is_free[1])]
    areas, pixels = area(first.boxes), first.size[0] * first.size[1]

    def change(kind: str, row: int, column: int) -> Change:
        has_first, has_second = row != NONE, column != NONE
        return Change(
            kind,
            int(first.labels[row]) if has_first else NONE,
            int(second.labels[column]) if has_second else NONE,
            float(areas[row] if has_first else area(back[column]) * pixels),
            float(first.scores[row]) if has_first else np.nan,
            float(second.scores[column]) if has_second else np.nan,
            tuple((first.shares[row] if has_first else back[column]).tolist()),
            tuple((found[column] if has_second else moved.likely[row]).tolist()),
        )

    pairs: dict[str, Any] = {
        LOST: lost,
        PHANTOM: phantoms,
        CHANGED_CLASS: swapped,
        DISPLACED: shifted,
    }
    changes = [change(kind, *pair) for kind, own in pairs.items() for pair in own]
    changes.sort(key=lambda one: -np.fmax(one.source_score, one.followup_score))
    held = [(int(first.labels[i]), float(areas[i])) for i, j in kept if needs[i] or gives[j]]
    return Difference(held + [(one.label, one.area) for one in changes], changes)


def moved_labels(labels: Boxes, answer: Boxes) -> Boxes:
    """In the pixels of the answer's image. What it mostly hides may or may not be found."""
    view = answer.seen_from(labels)
    if not view.steps:
        return replace(labels, boxes=labels.boxes * (answer.scale / labels.scale), size=answer.size)
    _, seen = _sampled(view.forward, labels.shares)
    boxes = _likely(view, labels.shares) * answer.scale
    moved = replace(labels, boxes=boxes, scores=labels.scores * (seen >= _MOSTLY), size=answer.size)
    return moved.take(seen > 0)


def box_error(answer: Boxes, labels: Boxes, threshold: float, min_iou: float) -> float:
    """One less the F1 score of the boxes that score `threshold`."""
    truth, found = moved_labels(labels, answer), answer.take(answer.scores >= threshold)
    is_same, is_due = truth.labels[:, None] == found.labels, truth.scores > 0
    is_free: Any = is_due.copy(), np.ones(len(found.labels), bool)
    overlaps = iou(truth.shares[:, None], found.shares)
    hits = len(_assign((1 + overlaps / 100) * (is_same & (overlaps >= min_iou)), is_free))
    in_crowd = (_inside(truth.shares, found.shares) >= min_iou) & is_same & ~is_due[:, None]
    mistakes = int(is_free[0].sum() + (is_free[1] & ~in_crowd.any(0)).sum())
    return mistakes / max(1, mistakes + 2 * hits)


class _Moved:
    """Where the source's objects may be in the follow-up.

    An object touches each side of its box, but nobody knows where. So after a turn each new side
    lies between two bounds: the box around the moved corners, and one inside that.
    """

    def __init__(self, first: Boxes, second: Boxes, view: View) -> None:
        boxes = first.shares
        _, seen = _sampled(view.forward, boxes)
        self.is_cut, self.is_comparable = seen < 1, seen >= _MOSTLY
        self.likely = _likely(view, boxes)
        margin, own = np.tile(first.pixel, 2) * _OUTWARD, np.tile(second.pixel, 2) * _OUTWARD
        own *= max(1, len(second.view.steps))  # Each warp rounds to a pixel.
        self.outer = around(view.forward(corners(boxes + margin))[0]) + own
        ends = view.forward(corners(boxes - margin))[0]
        sides = np.stack([ends, np.roll(ends, 1, 1)])
        self._inner = np.concatenate([sides.max(0).min(1), sides.min(0).max(1)], 1) - own
        if view.moves:
            self.is_comparable &= ~_is_speck(self.likely, second, boxes, first)
            self.is_comparable &= _is_clear_of_crop(boxes, first)

    def fit(self, found: np.ndarray) -> np.ndarray:
        """The IoU of each found box with the nearest that each object allows.

        Of an object that was cut, any part may be left.
        """
        bounds = self.outer[:, None], self._inner[:, None]
        nearest = found.clip(np.minimum(*bounds), np.maximum(*bounds))
        return np.where(self.is_cut[:, None], _inside(self.outer, found), iou(nearest, found))


def _assign(worth: np.ndarray, is_free: tuple[np.ndarray, np.ndarray]) -> list[tuple[int, int]]:
    """The pairs of free rows and columns that are worth most together. They are free no longer."""
    from scipy.optimize import linear_sum_assignment

    worth = worth * (is_free[0][:, None] & is_free[1])
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_pair = worth[rows, columns] > 0
    is_free[0][rows[is_pair]] = is_free[1][columns[is_pair]] = False
    return list(zip(rows[is_pair].tolist(), columns[is_pair].tolist(), strict=True))


def _points(boxes: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    return boxes[:, None, :2] + pattern * (boxes[:, None, 2:] - boxes[:, None, :2])


def _sampled(move: Any, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box around each moved one, and the share of it that the other side shows."""
    is_seen = move(_points(boxes, _SAMPLES))[1]
    return around(move(corners(boxes))[0]).clip(0, 1), is_seen.mean(1)


def _likely(view: View, boxes: np.ndarray) -> np.ndarray:
    """Around the moved ellipse of each box, which real objects follow better than its corners."""
    moved = around(view.forward(_points(boxes, _ELLIPSE))[0]) if view.moves else boxes
    return common(moved, np.array(view.steps[-1].kept if view.steps else WHOLE))


def _inside(outer: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For each outer box, the share of each found one that lies in it."""
    return area(common(outer[:, None], found)) / np.maximum(area(found), 1e-12)


def _are_near(boxes: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Whether they are alike in size and overlap once each has thrice its sides."""
    grown = [own + np.tile(own[:, 2:] - own[:, :2], 2) * _OUTWARD for own in (boxes, found)]
    return iou(grown[0][:, None], grown[1]) > _TOUCHING


def _is_speck(moved: np.ndarray, there: Boxes, boxes: np.ndarray, here: Boxes) -> np.ndarray:
    sides = [
        ((own[:, 2:] - own[:, :2]) / np.maximum(answer.pixel, 1e-9)).min(1)
        for own, answer in ((moved, there), (boxes, here))
    ]
    return (sides[0] < _FEWEST_PIXELS) & (sides[0] < sides[1])


def _is_clear_of_crop(boxes: np.ndarray, source: Boxes) -> np.ndarray:
    """Where the model's own crop cut an object, a follow-up may show more of it."""
    window = np.array(source.window)
    gaps = (window - boxes) * _OUTWARD
    return ((gaps > 2 * np.tile(source.pixel, 2)) | (window == WHOLE)).all(1)
