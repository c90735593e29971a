"""What a detector or a segmenter says of one image. Labels take the same forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mutamorph.core.spatial.geometry import WHOLE, Box, Step, View

VOID = -1
"""A pixel that has no label, or that a follow-up does not show."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer(ABC):
    size: tuple[int, int]
    """The image's height and width."""
    extent: Box = WHOLE
    """Where in the image the model's input lies: inside after a crop, and beyond after padding."""
    pixel: tuple[float, float] = (0.0, 0.0)
    """The width and height, as shares of the image's, below which an edge is uncertain."""
    view: View = field(default_factory=View)
    """How the image was made from its source."""

    @property
    @abstractmethod
    def present(self) -> np.ndarray:
        """The classes in it."""

    @abstractmethod
    def relabelled(self, order: np.ndarray) -> Self:
        """With the class `order[c]` in place of each class `c`."""

    @property
    def window(self) -> Box:
        """The part of the image that the model saw."""
        left, top, right, bottom = self.extent
        return max(0.0, left), max(0.0, top), min(1.0, right), min(1.0, bottom)

    def seen_from(self, source: "Answer") -> View:
        """From what the model saw of the source to what it saw here."""
        return View().then(Step(kept=source.window), *self.view.steps, Step(kept=self.window))

    def placed(self, view: View, factors: np.ndarray) -> Self:
        """With its view, and in the pixels of an image that many times as high and as wide."""
        height, width = np.rint(self.size * factors).astype(int).tolist()
        return replace(self, view=view, size=(height, width))

    def stored(self) -> dict[str, Any]:
        own = {"size": self.size, "extent": self.extent, "pixel": self.pixel}
        return own | {"view": self.view.stored()}

    @staticmethod
    def _frame(stored: Any) -> dict[str, Any]:
        own = {key: tuple(np.asarray(stored[key]).tolist()) for key in ("size", "extent", "pixel")}
        return own | {"view": View.restored(stored["view"])}


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes(Answer):
    boxes: np.ndarray
    """A row of left, top, right and bottom for each object, in the pixels of `size`."""
    labels: np.ndarray
    scores: np.ndarray
    """1 in a label, and 0 for a crowd or a difficult object, which may or may not be found."""

    @property
    def present(self) -> np.ndarray:
        return np.unique(self.labels)

    @property
    def scale(self) -> np.ndarray:
        return np.array(self.size[::-1] * 2, float)

    @property
    def shares(self) -> np.ndarray:
        """The boxes in shares of the image, cut to it."""
        return (self.boxes / self.scale).clip(0, 1)

    def relabelled(self, order: np.ndarray) -> Self:
        return replace(self, labels=_looked_up(self.labels, order))

    def placed(self, view: View, factors: np.ndarray) -> Self:
        own = super().placed(view, factors)
        return replace(own, boxes=(self.boxes * (own.scale / self.scale)).astype(np.float32))

    def take(self, rows: np.ndarray) -> Self:
        own = {key: getattr(self, key)[rows] for key in ("boxes", "labels", "scores")}
        return replace(self, **own)

    def stored(self) -> dict[str, Any]:
        own = {"boxes": self.boxes.tolist(), "labels": self.labels, "scores": self.scores}
        return own | super().stored()

    @classmethod
    def restored(cls, stored: Any) -> Self:
        return cls(
            boxes=np.array(list(stored["boxes"]), np.float32).reshape(-1, 4),
            labels=np.asarray(stored["labels"], np.int32),
            scores=np.asarray(stored["scores"], np.float32),
            **cls._frame(stored),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Mask(Answer):
    """A class for each pixel of `extent`, as runs along the rows."""

    shape: tuple[int, int]
    labels: np.ndarray
    runs: np.ndarray
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    """For each class in `present`, its mean probability. Empty if the model gives none."""

    @classmethod
    def of(cls, pixels: np.ndarray, **fields: Any) -> Self:
        flat, (height, width) = pixels.ravel(), pixels.shape
        ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), len(flat) - 1)
        runs, labels = np.diff(ends, prepend=-1).astype(np.int32), flat[ends].astype(np.int16)
        fields = {"size": (height, width)} | fields
        return cls(shape=(height, width), labels=labels, runs=runs, **fields)

    @property
    def pixels(self) -> np.ndarray:
        return self.labels.repeat(self.runs).reshape(self.shape)

    @cached_property
    def present(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.labels + 1)[1:])

    def score_of(self, label: int) -> float:
        """NaN if the class is absent, or the model gives no scores."""
        at = np.flatnonzero(self.present[: len(self.scores)] == label)
        return float(self.scores[at[0]]) if len(at) else np.nan

    def relabelled(self, order: np.ndarray) -> Self:
        labels = _looked_up(self.labels, order).astype(np.int16)
        places = _looked_up(self.present[: len(self.scores)], order).argsort()
        return replace(self, labels=labels, scores=self.scores[places])

    def stored(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("shape", "labels", "runs", "scores")}
        return own | super().stored()

    @classmethod
    def restored(cls, stored: Any) -> Self:
        height, width = map(int, stored["shape"])
        return cls(
            shape=(height, width),
            labels=np.asarray(stored["labels"], np.int16),
            runs=np.asarray(stored["runs"], np.int32),
            scores=np.asarray(stored["scores"], np.float32),
            **cls._frame(stored),
        )


@dataclass(frozen=True, eq=False)
class MaskLabel:
    """A labelled mask, which stays in its file or its outlines until it is needed."""

    read: Callable[[], np.ndarray]
    """Gives the class of each pixel of the image, or `VOID`."""
    known: np.ndarray | None = None
    """The classes in it, where those are known without reading."""

    @cached_property
    def present(self) -> np.ndarray:
        return self.load().present if self.known is None else self.known

    def load(self) -> Mask:
        return Mask.of(self.read())

    def relabelled(self, order: np.ndarray) -> "MaskLabel":
        known = None if self.known is None else np.unique(_looked_up(self.known, order))
        return MaskLabel(lambda: _looked_up(self.read(), order), known)


def _looked_up(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`VOID`, and a class that has no name, stay as they are."""
    is_named = (labels >= 0) & (labels < len(order))
    return np.where(is_named, order[labels.clip(0, len(order) - 1)], labels)
