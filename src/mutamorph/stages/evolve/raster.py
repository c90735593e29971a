"""Fills closed Bezier outlines with exact pixel coverage.

A drawing is `points[3 * s : 3 * s + 3]` (an on-curve point, then two control points) for each
segment `s`, which ends where segment `following[s]` starts. Unused segments have `following = -1`.
Pixel (row, column) covers x in [column, column + 1] and y in [row, row + 1].
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numba import njit

_CHORDS = 8
_T = np.linspace(0, 1, _CHORDS + 1)


def bernstein(t: np.ndarray) -> np.ndarray:
    """The weights of a cubic segment's four points, one row for each position `t`."""
    return np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)


_WEIGHTS = bernstein(_T)


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    """numba raises if it finds no writable folder for its cache. Each process then compiles."""
    compiled = njit(function, fastmath=True, error_model="numpy")
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def fill(points: np.ndarray, following: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each pixel's area, weighted by winding number. Clip it to [0, 1] for the picture."""
    area = np.zeros((len(points), height, width), np.float32)
    _sweep(points, following, area)
    return area


@_compiled
def _sweep(points: np.ndarray, following: np.ndarray, pixels: np.ndarray) -> None:
    """Cuts each chord at the pixel grid, and adds up the areas to its right."""
    count, height, width = pixels.shape
    for n in range(count):
        for segment in range(following.shape[1]):
            if following[n, segment] < 0:
                break
            first, last = 3 * segment, 3 * following[n, segment]
            x1, y1 = float(points[n, first, 0]), float(points[n, first, 1])
            for chord in range(_CHORDS):
                x0, y0, x1, y1 = x1, y1, 0.0, 0.0
                for k in range(4):
                    point = first + k if k < 3 else last
                    x1 += _WEIGHTS[chord + 1, k] * points[n, point, 0]
                    y1 += _WEIGHTS[chord + 1, k] * points[n, point, 1]
                dx, dy = x1 - x0, y1 - y0
                next_x, step_x = _crossings(x0, dx)
                next_y, step_y = _crossings(y0, dy)
                start = 0.0
                while start < 1:
                    end = min(next_x, next_y, 1.0)
                    middle, share = (start + end) / 2, end - start
                    x = x0 + middle * dx
                    row, column = math.floor(y0 + middle * dy), math.floor(x)
                    if 0 <= row < height and column < width:
                        if column < 0:
                            pixels[n, row, 0] += share * dy
                        else:
                            pixels[n, row, column] += share * dy * (column + 1 - x)
                            if column + 1 < width:
                                pixels[n, row, column + 1] += share * dy * (x - column)
                    if next_x <= end:
                        next_x += step_x
                    if next_y <= end:
                        next_y += step_y
                    start = end
        for row in range(height):
            for column in range(1, width):
                pixels[n, row, column] += pixels[n, row, column - 1]


@njit(inline="always")
def _crossings(start: float, change: float) -> tuple[float, float]:
    """How far along a chord the first grid line lies, and how far apart the later ones are."""
    if abs(change) < 1e-12:
        return 2.0, 0.0
    line = math.floor(start) + (1 if change > 0 else 0)
    return (line - start) / change, 1 / abs(change)
