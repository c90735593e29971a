"""Compares the mask of a follow-up, region by region, with the moved mask of its source."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mutamorph.core.spatial.answers import VOID, Mask
from mutamorph.core.spatial.changes import (
    CHANGED_CLASS,
    DISPLACED,
    LOST,
    NONE,
    PHANTOM,
    Change,
    Difference,
)
from mutamorph.core.spatial.geometry import STILL, Box, around, corners

BACKGROUND = 0
_LEAST_SHARE, _FEWEST_PIXELS = 0.001, 9
"""A smaller region is a speck."""
_ONE_SIDED = 0.8
_TOUCHING = np.ones((3, 3), bool)


class _Region(NamedTuple):
    """Connected pixels that either mask gives to one class."""

    label: int
    place: tuple[slice, slice]
    pixels: int
    missing: np.ndarray
    """The classes that the follow-up has where the source has this one, away from the edges."""
    extra: np.ndarray
    """And the reverse."""


def moved_pixels(source: Mask, followup: Mask) -> np.ndarray:
    """The source's classes on the follow-up's grid, and `VOID` where that shows no source."""
    steps = followup.view.steps
    if not steps and (source.shape, source.extent) == (followup.shape, followup.extent):
        return source.pixels
    from PIL import Image

    # Pillow fills with 0, so classes count from 1.
    kind = np.uint8 if source.labels.max() < 255 else np.int32
    image = Image.fromarray(
        (source.labels + 1).astype(kind).repeat(source.runs).reshape(source.shape)
    )
    left, top, right, bottom = followup.extent
    height, width = followup.shape
    whole = max(1, round(width / (right - left))), max(1, round(height / (bottom - top)))
    image = _warped(image, _frame(source.extent), whole)
    for step in steps:
        image = _warped(image, step.array, whole)
        image.paste(0, tuple(np.rint(np.multiply(step.covered, whole * 2)).astype(int).tolist()))
    image = _warped(image, np.linalg.inv(_frame(followup.extent)), (width, height))
    return np.asarray(image).astype(np.int16) - 1


def mask_difference(source: Mask, followup: Mask, min_iou: float) -> Difference:
    """A region fails if the two masks' IoU in it, edges apart, is under `min_iou`."""
    wanted, found = moved_pixels(source, followup), followup.pixels
    left, top, right, bottom = followup.extent
    pixel = np.multiply(followup.pixel, followup.shape[::-1]) / (right - left, bottom - top)
    reach, is_clear = round(pixel.max()) or 1, np.ones(found.shape, bool)
    least = max(_FEWEST_PIXELS, _LEAST_SHARE * found.size)
    if wanted.min() == VOID:
        found[wanted == VOID] = VOID
        is_clear = ~_grown(wanted == VOID, reach)
    if followup.view.moves:
        # An edge may lie just beyond the frame.
        is_clear[:reach] = is_clear[-reach:] = is_clear[:, :reach] = is_clear[:, -reach:] = False
    labels = np.union1d(source.present, followup.present).tolist()
    regions = [
        region
        for label in labels
        if label != BACKGROUND
        for region in _regions(label, wanted, found, is_clear, reach, least)
    ]
    failing = [
        region
        for region in regions
        if len(region.missing) + len(region.extra) > max(least, (1 - min_iou) * region.pixels)
    ]
    failing.sort(key=lambda region: -len(region.missing) - len(region.extra))
    scale = (right - left) * (bottom - top) * source.size[0] * source.size[1] / found.size
    changes = []
    for region, kind, other in _named(failing):
        rows, columns = region.place
        ends = np.array([[columns.start, rows.start, columns.stop, rows.stop]])
        box = ends / (found.shape[::-1] * 2) * ([right - left, bottom - top] * 2) + [left, top] * 2
        back = around(followup.view.backward(corners(box))[0])
        before = NONE if kind == PHANTOM else region.label
        after = {LOST: NONE, CHANGED_CLASS: other}.get(kind, region.label)
        scores = source.score_of(before), followup.score_of(after)
        boxes = (tuple(own[0].clip(0, 1).tolist()) for own in (back, box))
        changes.append(Change(kind, before, after, region.pixels * scale, *scores, *boxes))
    failed = set(map(id, failing))
    held = [(region.label, region.pixels * scale) for region in regions if id(region) not in failed]
    return Difference(held + [(one.label, one.area) for one in changes], changes)


def confusions(answer: Mask, truth: Mask) -> np.ndarray:
    """Rows of a labelled class, a predicted one and their number of pixels."""
    wanted = moved_pixels(truth, answer)
    width = int(answer.labels.max()) + 1
    pairs = ((wanted + 1).astype(np.int32) * width + answer.pixels).ravel()
    ends = np.append(np.flatnonzero(pairs[1:] != pairs[:-1]), len(pairs) - 1)
    counts = np.bincount(pairs[ends], np.diff(ends, prepend=-1))[width:].astype(np.int64)
    at = np.flatnonzero(counts)
    return np.stack([at // width, at % width, counts[at]], 1)


def _regions(
    label: int,
    wanted: np.ndarray,
    found: np.ndarray,
    is_clear: np.ndarray,
    reach: int,
    least: float,
) -> Iterator[_Region]:
    from scipy import ndimage

    first, second = wanted == label, found == label
    either = first | second
    if np.count_nonzero(either) < least:
        return
    top, left = (int(either.any(axis).argmax()) for axis in (1, 0))
    bottom, right = (len(own) - own[::-1].argmax() for own in (either.any(1), either.any(0)))
    part = np.s_[top:bottom, left:right]
    first, second, wanted, found = first[part], second[part], wanted[part], found[part]
    missing = first & ~_grown(second, reach) & is_clear[part]
    extra = second & ~_grown(first, reach) & is_clear[part]
    numbers, _ = ndimage.label(either[part], _TOUCHING)
    for number, place in enumerate(ndimage.find_objects(numbers), 1):
        own = numbers[place] == number
        if (pixels := np.count_nonzero(own)) >= least:
            rows, columns = place
            whole = np.s_[
                top + rows.start : top + rows.stop, left + columns.start : left + columns.stop
            ]
            others = found[place][own & missing[place]], wanted[place][own & extra[place]]
            yield _Region(label, whole, int(pixels), *others)


def _named(failing: list[_Region]) -> Iterator[tuple[_Region, str, int]]:
    """Each with its kind and the class in its place. A changed class is two regions, named once."""
    ways: list[tuple[_Region, str, int]] = []
    for region in failing:
        share = len(region.missing) / (len(region.missing) + len(region.extra))
        kind = LOST if share > _ONE_SIDED else PHANTOM if share < 1 - _ONE_SIDED else DISPLACED
        others = region.missing if share > 0.5 else region.extra
        ways.append((region, kind, int(np.bincount(others).argmax())))
    gains = {(other, region.label) for region, kind, other in ways if kind != LOST}
    losses = {(region.label, other) for region, kind, other in ways if kind != PHANTOM}
    for region, kind, other in ways:
        if kind != PHANTOM and (region.label, other) in gains:
            yield region, CHANGED_CLASS, other
        elif kind != PHANTOM or (other, region.label) not in losses:
            yield region, kind, other


def _grown(mask: np.ndarray, reach: int) -> np.ndarray:
    for _ in range(reach):
        tall = mask.copy()
        tall[1:] |= mask[:-1]
        tall[:-1] |= mask[1:]
        mask = tall.copy()
        mask[:, 1:] |= tall[:, :-1]
        mask[:, :-1] |= tall[:, 1:]
    return mask


def _frame(extent: Box) -> np.ndarray:
    """From shares of a mask to shares of its image."""
    left, top, right, bottom = extent
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])


def _warped(image: Any, matrix: np.ndarray, size: tuple[int, int]) -> Any:
    from PIL import Image

    if image.size == size and tuple(matrix.ravel()) == STILL:
        return image
    back = np.linalg.inv(matrix) / [*size, 1] * np.array([*image.size, 1])[:, None]
    numbers = (back / back[2, 2]).ravel().tolist()
    if any(numbers[6:8]):
        return image.transform(size, Image.Transform.PERSPECTIVE, numbers[:8])
    return image.transform(size, Image.Transform.AFFINE, numbers[:6])
