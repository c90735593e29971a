"""Turns light strokes on a dark ground into closed cubic Bezier outlines."""

import contourpy
import numpy as np

from mutamorph.stages.evolve.raster import bernstein

_SPECK_AREA = 2.0
_KNOT_TOLERANCE = 1.1
_STIFFNESS = 0.02


def trace(grey: np.ndarray, *, binarise: bool) -> tuple[np.ndarray, np.ndarray]:
    """The points and the `following` array (see `raster`) of one uint8 image.

    DeepMetis binarises first. Without that, the grey edge places the outline within a pixel.
    """
    level = np.zeros((grey.shape[0] + 2, grey.shape[1] + 2))
    level[1:-1, 1:-1] = (grey >= 128) * 255 if binarise else grey
    # Just under half, so that pixels which touch at a corner stay one stroke.
    contours = contourpy.contour_generator(z=level, line_type="Separate").lines(127.25)
    points = [np.zeros((0, 2))]
    following: list[int] = []
    for contour in contours:
        loop = np.asarray(contour)[::-1] - 0.5
        if abs(_area(loop)) > _SPECK_AREA:
            points.append(_fit(loop))
            first, count = len(following), len(points[-1]) // 3
            following += [*range(first + 1, first + count), first]
    return np.concatenate(points).astype(np.float32), np.array(following, np.int32)


def _area(loop: np.ndarray) -> float:
    return float(loop[:-1, 0] @ loop[1:, 1] - loop[1:, 0] @ loop[:-1, 1]) / 2


def _knots(loop: np.ndarray) -> np.ndarray:
    """Douglas-Peucker: the indices at which one segment ends and the next begins."""
    path = loop[:, 0] + 1j * loop[:, 1]
    farthest = int(np.abs(path - path[0]).argmax())
    knots, spans = [len(path) - 1], [(0, farthest), (farthest, len(path) - 1)]
    while spans:
        start, end = spans.pop()
        chord = path[end] - path[start]
        offsets = np.abs(((path[start:end] - path[start]) * chord.conjugate()).imag)
        worst = int(offsets.argmax())
        if offsets[worst] > _KNOT_TOLERANCE * abs(chord):
            spans += [(start, start + worst), (start + worst, end)]
        else:
            knots.append(start)
    return np.sort(knots)


def _fit(loop: np.ndarray) -> np.ndarray:
    """Least squares over the whole loop, pulled lightly towards the polygon of its knots."""
    knots = _knots(loop)
    walked = np.concatenate([[0], np.hypot(*np.diff(loop, axis=0).T).cumsum()])
    size = 3 * (len(knots) - 1)
    segment, t = np.divmod(np.interp(walked[:-1], walked[knots], np.arange(len(knots))), 1)
    columns = (3 * segment.astype(int)[:, None] + np.arange(4)) % size
    basis = np.zeros((len(t), size))
    np.put_along_axis(basis, columns, bernstein(t), axis=1)
    corners = loop[knots]
    thirds = np.arange(3)[:, None] / 3
    polygon = (corners[:-1, None] + thirds * np.diff(corners, axis=0)[:, None]).reshape(size, 2)
    normal = basis.T @ basis + _STIFFNESS * np.eye(size)
    return np.linalg.solve(normal, basis.T @ loop[:-1] + _STIFFNESS * polygon)
