"""Draws boxes and masks on a failing pair, and marks what changed."""

from collections.abc import Mapping, Sequence
from colorsys import hsv_to_rgb
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mutamorph.core.spatial.answers import Boxes, Mask
from mutamorph.core.spatial.changes import CHANGED_CLASS, DISPLACED, LOST, PHANTOM
from mutamorph.core.words import clip
from mutamorph.data.images import encode_image, pixels_of, to_pillow

SIDE = 400
_CHANGED, _OTHER = (255, 30, 60), (0, 230, 255)
_TINT, _DASH, _MOST_NAMED = 0.45, 7, 4
_PHRASES = {
    LOST: "loses {source_class}",
    PHANTOM: "gains {followup_class}",
    CHANGED_CLASS: "{source_class} → {followup_class}",
    DISPLACED: "displaces {source_class}",
}


def phrase(change: Mapping[str, Any]) -> str:
    """One of a failure's `changes`, in words."""
    return _PHRASES[change["kind"]].format_map(change)


def canvas(pixels: np.ndarray) -> Image.Image:
    image = to_pillow(pixels).convert("RGB")
    size = [max(1, round(side * SIDE / max(image.size))) for side in image.size]
    return image.resize((size[0], size[1]), Image.Resampling.BILINEAR)


def drawn(
    plain: Image.Image, answer: Any, changes: Sequence[Mapping[str, Any]], side: str
) -> bytes:
    """A JPEG of the `source` or the `followup`. A dashed box is where this side lacks an object."""
    image = _tinted(plain, answer) if isinstance(answer, Mask) else plain.copy()
    pen, scale = ImageDraw.Draw(image), np.array(image.size * 2) - 1
    for box in answer.shares if isinstance(answer, Boxes) else ():
        pen.rectangle(_upright(box * scale), outline=_OTHER)
    for place, change in reversed(list(enumerate(changes))):
        box, name = _upright(change[f"{side}_box"] * scale), change[f"{side}_class"]
        score = change[f"{side}_score"]
        if is_there := isinstance(name, str):
            pen.rectangle(box, outline=_CHANGED, width=2)
        else:
            _dashed(pen, box)
        if is_there and place < _MOST_NAMED:
            sure = f" {int(100 * score + 1e-3)}%" if score is not None and score >= 0 else ""
            _caption(pen, box, clip(name, 24) + sure, image.width)
    return encode_image(pixels_of(image), "JPEG", quality=80)


def _tinted(image: Image.Image, mask: Mask) -> Image.Image:
    """Class 0 is usually the background, and stays as it is."""
    left, top, right, bottom = (
        np.rint(np.multiply(mask.extent, image.size * 2)).astype(int).tolist()
    )
    # Steps of the golden angle keep neighbouring numbers apart.
    colours = [(*hsv_to_rgb(0.618 * c % 1, 0.9, 1), _TINT * (c > 0)) for c in mask.present]
    pixels = (np.array(colours) * 255).astype(np.uint8)[np.searchsorted(mask.present, mask.pixels)]
    layer = Image.fromarray(pixels).resize((right - left, bottom - top), Image.Resampling.NEAREST)
    tinted = image.copy()
    tinted.paste(layer, (left, top), layer)
    return tinted


def _upright(box: np.ndarray) -> list[float]:
    return np.sort(np.reshape(box, (2, 2)), 0).ravel().tolist()


def _dashed(pen: ImageDraw.ImageDraw, box: list[float]) -> None:
    left, top, right, bottom = box
    for x in np.arange(left, right, 2 * _DASH):
        for y in (top, bottom):
            pen.line([x, y, min(x + _DASH, right), y], _CHANGED, 2)
    for y in np.arange(top, bottom, 2 * _DASH):
        for x in (left, right):
            pen.line([x, y, x, min(y + _DASH, bottom)], _CHANGED, 2)


def _caption(pen: ImageDraw.ImageDraw, box: list[float], text: str, width: int) -> None:
    wide, tall = pen.textlength(text, _font()) + 4, 19
    x, y = max(0, min(box[0], width - wide)), box[1] - tall if box[1] > tall else box[1]
    pen.rectangle([x, y, x + wide, y + tall], _CHANGED)
    pen.text((x + 2, y), text, "white", _font())


@cache
def _font() -> Any:
    return ImageFont.load_default(15)
