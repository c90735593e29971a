"""From an image file to the 8-bit grey or RGB pixels that relations change, and back."""

import io
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageOps

from mutamorph.core.dataset import Decoding, ImageFile
from mutamorph.core.errors import MutamorphError, some
from mutamorph.data.depth import eight_bit, fills_16_bits

MOST_PIXELS = 150_000_000
_GREY_MODES = ("1", "L", "LA", "La")
_SURVEYED, _MOST_NAMED = 32, 200
_TIFF_BANDS, _TIFF_EXTRA_BANDS, _TIFF_ALPHAS = 277, 338, ((1,), (2,))
_PLAIN = Decoding()


class UnreadableImageError(MutamorphError):
    """The fault lies with one file, and not with a setting."""

    def __init__(self, file: object, cause: str) -> None:
        super().__init__(file, cause)

    def __str__(self) -> str:
        return " ".join(map(str, self.args))


def read_image(
    file: ImageFile, max_side: int | None = None, decoding: Decoding = _PLAIN, min_side: int = 0
) -> np.ndarray:
    """uint8 CHW pixels. The longer side shrinks to `max_side`, or the shorter to `min_side`."""
    with opened(file) as image:
        if max_side:
            # A JPEG decodes several times faster at a fraction of its size.
            image.draft(None, fitted(image.size, 2 * max_side, 2 * min_side))
        _check_bands(image, file, decoding)
        if (values := _deep_colour(image, file)) is not None:
            colours = eight_bit(values[..., :3], decoding, file)
            alpha = (values[..., 3:] >> 8).astype(np.uint8)
            image.frombytes(np.dstack([colours, alpha]).tobytes())
            decoding = replace(decoding, pixel_range=None)
        return pixels_of(image, max_side, decoding, file, min_side)


def size_of(file: ImageFile) -> tuple[int, int]:
    """From the header alone."""
    with opened(file) as image:
        return image.size


def check_readable(files: Iterable[ImageFile], decoding: Decoding) -> None:
    """Names all bad files in one error, so that they need not be found one run at a time."""
    by_cause: dict[str, list[object]] = {}
    for file in files:
        try:
            read_image(file, 1, decoding)
        except UnreadableImageError as error:
            by_cause.setdefault(error.args[1], []).append(file)
    lines = [f"{some(named, _MOST_NAMED)} {cause}" for cause, named in by_cause.items()]
    if count := sum(map(len, by_cause.values())):
        raise MutamorphError(f"{count} images are unusable. " * (count > 1) + "\n".join(lines))


def surveyed(images: Sequence[Any] | np.ndarray, decoding: Decoding) -> Decoding:
    """Settles for a whole set of files or Pillow images whether its 16-bit ones use 16 bits."""
    if decoding.pixel_range is None:
        for item in images[:: max(1, len(images) // _SURVEYED)]:
            with suppress(UnreadableImageError):
                values = _grey_16(item) if isinstance(item, Image.Image) else _file_16(item)
                if values is not None and fills_16_bits(values):
                    return replace(decoding, fills_16_bits=True)
    return decoding


def pixels_of(
    image: Image.Image,
    max_side: int | None = None,
    decoding: Decoding = _PLAIN,
    origin: object = "An image",
    min_side: int = 0,
) -> np.ndarray:
    plain = _grey_or_rgb(image, decoding, origin)
    if max_side and max(plain.size) > max_side:
        plain = plain.resize(fitted(plain.size, max_side, min_side), Image.Resampling.LANCZOS)
    return np.array(np.atleast_3d(np.asarray(plain)).transpose(2, 0, 1), order="C")


def imagenet_crop(pixels: np.ndarray) -> np.ndarray:
    """As torchvision's `Resize(256)` and `CenterCrop(224)` make it of a Pillow image."""
    image = to_pillow(pixels)
    width, height = (256 * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return pixels_of(resized.crop((left, top, left + 224, top + 224)))


def to_pillow(pixels: np.ndarray) -> Image.Image:
    """From uint8 CHW."""
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))


def encode_image(pixels: np.ndarray, kind: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    to_pillow(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


@contextmanager
def opened(file: ImageFile) -> Iterator[Any]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file if isinstance(file, Path) else io.BytesIO(file.read_bytes())) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError(f"It has {image.width} x {image.height} pixels")
            yield image
    except MutamorphError:
        raise
    except Image.DecompressionBombError as error:
        size = str(error).partition(" exceeds")[0]
        cause = f"is too large. {size}; the limit is {MOST_PIXELS:,}. Shrink or remove it."
        raise UnreadableImageError(file, cause) from None
    except (OSError, SyntaxError, ValueError) as error:
        detail = getattr(error, "strerror", None) or str(error).partition(" (")[0]
        if isinstance(error, Image.UnidentifiedImageError):
            detail = "no known format, or bands that are not grey or RGB"
        cause = f"cannot be read as an image ({detail}). Save it as PNG or JPEG, or remove it."
        raise UnreadableImageError(file, cause) from None


def fitted(size: tuple[int, int], max_side: int, min_side: int) -> tuple[int, int]:
    scale = min(1, max(max_side / max(size), min_side / min(size)))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _grey_or_rgb(source: Image.Image, decoding: Decoding, origin: object) -> Image.Image:
    image = ImageOps.exif_transpose(source) or source
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips these to white instead of scaling them.
        values = np.asarray(image, np.uint16 if _is_grey_16(source) else None)
        return Image.fromarray(eight_bit(values, decoding, origin))
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    backdrop = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if decoding.background:
            backdrop = ImageColor.getrgb(decoding.background)[:3]
            mode = mode if len(set(backdrop)) == 1 else "RGB"
    plain = image.convert(mode)
    if decoding.pixel_range:
        plain = Image.fromarray(eight_bit(np.asarray(plain), decoding, origin))
    if backdrop is None:
        return plain
    behind = Image.new("RGB", image.size, backdrop).convert(mode)
    return Image.composite(plain, behind, image.getchannel("A"))


def _check_bands(image: Any, file: ImageFile, decoding: Decoding) -> None:
    """Pillow drops a TIFF's further bands, such as infrared, or takes one for transparency."""
    if image.format != "TIFF" or image.mode == "CMYK":
        return
    bands, colours = image.tag_v2.get(_TIFF_BANDS, 1), 1 if image.mode[0] in "1LPIF" else 3
    if bands <= colours or image.mode == "LAB":
        return
    remedy = "Save it with only the grey or RGB bands"
    if image.tag_v2.get(_TIFF_EXTRA_BANDS) in _TIFF_ALPHAS:
        # Writers mark any fourth band as alpha. A real one is mostly clear or opaque.
        with opened(file) as again:
            levels = again.getchannel("A").histogram()
        if decoding.background or 2 * (levels[0] + levels[-1]) >= sum(levels):
            return
        remedy += ", or set data.background if the last band is transparency"
    raise UnreadableImageError(file, f"has {bands} bands, and a model gets 1 or 3. {remedy}.")


def _is_grey_16(image: Image.Image) -> bool:
    return image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")


def _grey_16(image: Image.Image) -> np.ndarray | None:
    return np.asarray(image, np.uint16) if _is_grey_16(image) else None


def _file_16(file: ImageFile) -> np.ndarray | None:
    if file.suffix.lower() in (".jpg", ".jpeg"):
        return None
    with opened(file) as image:
        values = _deep_colour(image, file)
        return _grey_16(image) if values is None else values[..., :3]


def _deep_colour(image: Any, file: ImageFile) -> np.ndarray | None:
    """A 16-bit colour image as uint16 HWC.

    Pillow keeps only each value's high byte, and so gives the low one in the other byte order.
    """
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA") or not image.tile:
        return None
    arguments = image.tile[0].args
    bands, is_deep, order = (arguments if image.format == "PNG" else arguments[0]).partition(";16")
    if not is_deep:
        return None
    is_big = order == "B" or (order == "N" and sys.byteorder == "big")
    # Grey with alpha has no mode for the other order, but its four bytes read as RGBA.
    swapped = "RGBA" if bands == "LA" else f"{bands};16{'L' if is_big else 'B'}"
    with opened(file) as again:
        again.tile = [
            tile._replace(args=swapped if image.format == "PNG" else (swapped, *tile.args[1:]))
            for tile in again.tile
        ]
        low = np.asarray(again)
    return np.asarray(image, np.uint16) << 8 | (low[..., [1, 1, 1, 3]] if bands == "LA" else low)
