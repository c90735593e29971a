"""Lays labelled boxes and masks on their image, which may be turned by its EXIF tag or resized."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import ExifTags, Image

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes
from mutamorph.data.images import fitted, opened

_SWAPS, _FLIPS_X, _FLIPS_Y = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)
_ROUNDING = 1.5
"""In pixels, of a side that was resized."""


@dataclass(frozen=True)
class Frame:
    size: tuple[int, int]
    """The height and width of the upright image."""
    orientation: int = 1
    is_as_stored: bool = False
    """Whether labels are known to fit the pixels before they are turned."""

    @classmethod
    def of(cls, image: Any) -> Self:
        """Of CHW pixels, a Pillow image, or a file, of which only the header is read."""
        if isinstance(image, np.ndarray):
            return cls((image.shape[1], image.shape[2]))
        if isinstance(image, Image.Image):
            return cls(*_upright(image), is_as_stored=True)
        with opened(image) as header:
            return cls(*_upright(header))

    def boxes(
        self, corners: Any, labels: Any, is_due: Any, origin: object, size: Any = None
    ) -> Boxes:
        """`size` is the height and width that the corners refer to, if the labels state them."""
        size = size or self.usual_size
        boxes = np.array(corners, np.float32).reshape(-1, 4)
        # Tools let a box overhang the image, but not lie outside it.
        is_sound = (boxes[:, 2:] >= boxes[:, :2]) & (boxes[:, :2] <= size[::-1])
        if not (is_sound := is_sound.all(1) & np.isfinite(boxes).all(1)).all():
            raise MutamorphError(
                f"{origin}: {boxes[~is_sound][0].astype(float).round(2).tolist()} is no left, top, "
                f"right and bottom in an image of {size[1]} x {size[0]} pixels. Correct the box."
            )
        turn = self._turn(size, origin)
        if turn in _SWAPS:
            boxes, size = boxes[:, [1, 0, 3, 2]], size[::-1]
        for axis, flips in enumerate((_FLIPS_X, _FLIPS_Y)):
            if turn in flips:
                boxes[:, [axis, axis + 2]] = size[1 - axis] - boxes[:, [axis + 2, axis]]
        classes, scores = np.array(labels, np.int32), np.array(is_due, np.float32)
        return Boxes(size=size, boxes=boxes, labels=classes, scores=scores)

    def mask(self, pixels: np.ndarray, origin: object) -> np.ndarray:
        turn = self._turn(pixels.shape, origin)
        pixels = pixels.T if turn in _SWAPS else pixels
        return pixels[:: -1 if turn in _FLIPS_Y else 1, :: -1 if turn in _FLIPS_X else 1]

    @property
    def usual_size(self) -> tuple[int, int]:
        """That of labels which state none."""
        return self.size[::-1] if self.is_as_stored and self.orientation in _SWAPS else self.size

    def _turn(self, size: Any, origin: object) -> int:
        """Labelling tools show images upright, so only a shape that says otherwise is turned."""
        fits_stored = _is_like(size[::-1] if self.orientation in _SWAPS else size, self.size)
        fits_upright = _is_like(size, self.size)
        if not (fits_stored or fits_upright):
            raise MutamorphError(
                f"{origin}: the labels are for {size[1]} x {size[0]} pixels, and the image has "
                f"another shape, {self.size[1]} x {self.size[0]}. Give both the same size."
            )
        return self.orientation if fits_stored and (self.is_as_stored or not fits_upright) else 1


def shrunk_by(data: Dataset, row: int) -> np.ndarray:
    """How many times as high and as wide an image is as what relations get of it."""
    if not data.max_side:
        return np.ones(2)
    size = Frame.of(data.items[row]).size
    return np.divide(size, fitted(size, data.max_side, data.min_side))


def _upright(image: Image.Image) -> tuple[tuple[int, int], int]:
    # A PNG's own `getexif` decodes all pixels, and Pillow turns a TIFF by itself.
    tags = {} if image.format == "TIFF" else Image.Image.getexif(image)
    orientation = tags.get(ExifTags.Base.Orientation, 1)
    return image.size if orientation in _SWAPS else image.size[::-1], orientation


def _is_like(size: Any, other: Any) -> bool:
    return bool(abs(size[0] * other[1] - size[1] * other[0]) <= _ROUNDING * max(*size, *other))
