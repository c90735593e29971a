"""From an image file to the 8-bit grey or RGB pixels that a viewer would show, and back."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mutamorph.core.errors import MutamorphError

MOST_PIXELS = 150_000_000
_GREY_MODES = ("1", "L", "LA", "La")


def read_image(path: Path, max_side: int | None = None) -> np.ndarray:
    """uint8 CHW pixels."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError(f"It has {image.width} x {image.height} pixels")
            if max_side:
                # A JPEG decodes several times faster at a fraction of its size.
                image.draft(None, _fitted(image.size, 2 * max_side))
            return pixels_of(image, max_side)
    except Image.DecompressionBombError as error:
        size = str(error).partition(" exceeds")[0]
        raise MutamorphError(
            f"{path} is too large. {size}; the limit is {MOST_PIXELS:,}. Shrink or remove it."
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise MutamorphError(
            f"{path} cannot be read as an image ({error}). Save it as PNG or JPEG, or remove it."
        ) from None


def pixels_of(image: Image.Image, max_side: int | None = None) -> np.ndarray:
    plain = _eight_bit(ImageOps.exif_transpose(image))
    if max_side and max(plain.size) > max_side:
        plain = plain.resize(_fitted(plain.size, max_side), Image.Resampling.LANCZOS)
    return np.array(np.atleast_3d(np.asarray(plain)).transpose(2, 0, 1), order="C")


def to_pillow(pixels: np.ndarray) -> Image.Image:
    """From uint8 CHW."""
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def encode_image(pixels: np.ndarray, kind: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    to_pillow(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def _fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips these to white instead of scaling them.
        values = np.asarray(image, np.float64)
        white = 1 if image.mode == "F" else 65535
        if not (values.min() >= 0 and values.max() <= white):
            raise ValueError(f"its values lie outside 0 to {white}")
        return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
