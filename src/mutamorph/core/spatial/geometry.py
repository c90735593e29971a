"""How a source's points reach a follow-up.

Places are shares of the image's width and height, so that no resizing changes them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
NOWHERE: Box = (0.0, 0.0, 0.0, 0.0)
STILL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_ROUNDING = 1e-6


class Step(NamedTuple):
    """What one relation does: it moves the image, keeps a part, and covers a part."""

    matrix: tuple[float, ...] = STILL
    """Row by row, the 3 x 3 map of a point `(x, y, 1)`."""
    kept: Box = WHOLE
    covered: Box = NOWHERE

    @classmethod
    def of_pixels(cls, matrix: np.ndarray, before: tuple[int, ...], after: tuple[int, ...]) -> Self:
        """From a map between the pixels of two images of these heights and widths."""
        shares = matrix * [before[1], before[0], 1] / np.array([[after[1]], [after[0]], [1]])
        return cls(tuple(shares.ravel().tolist()))

    @property
    def array(self) -> np.ndarray:
        return np.reshape(self.matrix, (3, 3))

    def shows(self, points: np.ndarray) -> np.ndarray:
        return _within(points, self.kept, _ROUNDING) & ~_within(points, self.covered, -_ROUNDING)


@dataclass(frozen=True)
class View:
    """The steps of a composite. A relation that changes only colours adds none."""

    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> "View":
        return View(self.steps + tuple(step for step in steps if step != Step()))

    @property
    def moves(self) -> bool:
        return any(step.matrix != STILL for step in self.steps)

    def forward(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where points of the source end, and whether each is still to be seen."""
        is_seen = np.ones(points.shape[:-1], bool)
        for step in self.steps:
            points = _mapped(step.array, points)
            is_seen &= step.shows(points)
        return points, is_seen

    def backward(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where points of the follow-up come from, and whether each shows the source."""
        is_seen = np.ones(points.shape[:-1], bool)
        for step in reversed(self.steps):
            is_seen &= step.shows(points)
            points = _mapped(np.linalg.inv(step.array), points)
        return points, is_seen & _within(points, WHOLE, _ROUNDING)

    def stored(self) -> list[list[float]]:
        return [[*step.matrix, *step.kept, *step.covered] for step in self.steps]

    @classmethod
    def restored(cls, rows: Any) -> Self:
        numbers: list[Any] = [tuple(map(float, row)) for row in rows]
        return cls(tuple(Step(row[:9], row[9:13], row[13:]) for row in numbers))


def corners(boxes: np.ndarray) -> np.ndarray:
    """Of each box, in order around it."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def around(points: np.ndarray) -> np.ndarray:
    """The box around each row of points."""
    return np.concatenate([points.min(1), points.max(1)], 1)


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def common(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The boxes' intersections, which are inside out where there is none."""
    low, high = np.maximum(first, second), np.minimum(first, second)
    return np.concatenate([low[..., :2], high[..., 2:]], -1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union. It broadcasts."""
    shared = area(common(first, second))
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def _mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    # Behind a perspective's horizon, a point must land far outside.
    return mapped[..., :2] / np.maximum(mapped[..., 2:], 1e-9)


def _within(points: np.ndarray, box: Box, slack: float) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    left, top, right, bottom = box
    return (x >= left - slack) & (x <= right + slack) & (y >= top - slack) & (y <= bottom + slack)
