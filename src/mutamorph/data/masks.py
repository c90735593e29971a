"""From masks as people keep them, in files or in memory, to a class for each pixel."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageOps

from mutamorph.core.dataset import objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import VOID, MaskLabel
from mutamorph.data.images import opened
from mutamorph.data.placing import Frame

MOST_CLASSES = 2**15 - 2
_WHITE, _DEEP_WHITE = 255, 2**16 - 1
_SURVEYED = 32


def mask_labels(masks: Sequence[Any], images: Any, may_be_binary: bool = True) -> np.ndarray:
    """Each mask is a path, an array, a Pillow image or None. `images` are as in `Frame.of`."""
    readers = {
        row: partial(_values, mask, images[row], mask if isinstance(mask, Path) else row)
        for row, mask in enumerate(masks)
        if mask is not None
    }
    is_binary = _is_binary(list(readers.values())) and may_be_binary
    labels = {row: MaskLabel(partial(_classes, read, is_binary)) for row, read in readers.items()}
    return objects([labels.get(row) for row in range(len(masks))])


def _is_binary(readers: list[Callable[[], np.ndarray]]) -> bool:
    """Whether the set holds only black and white. It also meets a bad kind of mask early."""
    with_white = 0
    for row in np.random.default_rng(0).permutation(len(readers)):
        values = readers[row]()
        if ((values > 0) & (values != _WHITE)).any():
            return False
        if (with_white := with_white + (values == _WHITE).any()) == _SURVEYED:
            break
    return True


def _classes(read: partial[np.ndarray], is_binary: bool) -> np.ndarray:
    values = read()
    if is_binary and (grey := values[(values > 0) & (values != _WHITE)]).size:
        raise MutamorphError(
            f"{_name(read.args[-1])} holds {grey[0]}, and other masks only 0 and 255, so 255 may "
            "be a class or no label. Number the classes 0, 1, 2 and so on."
        )
    return np.where(values == _WHITE, 1 if is_binary else VOID, values)


def _values(mask: Any, image: Any, place: Path | int) -> np.ndarray:
    origin = _name(place)
    values = _from_file(mask) if isinstance(mask, Path) else np.asarray(mask)
    if values.ndim == 3 and len(values) == 1:
        values = values[0]
    if values.ndim == 3 and values.shape[2] <= 4:
        colours = values[..., : 3 if values.shape[2] > 2 else 1]
        if (colours != colours[..., :1]).any():
            raise MutamorphError(
                f"{origin} holds colours, which name no class. Save each pixel's class number, "
                "as a grey or palette PNG."
            )
        values = values[..., 0]
    is_numbers = values.ndim == 2 and values.dtype.kind in "biuf" and values.size
    if not is_numbers or (values.dtype.kind == "f" and (values % 1 != 0).any()):
        raise MutamorphError(
            f"{origin} is no mask (shape {values.shape}, {values.dtype}). Give a whole class "
            "number for each pixel, neither scaled nor one-hot, or else go without labels."
        )
    values = values.astype(np.int32).clip(VOID)
    values[values == _DEEP_WHITE] = _WHITE
    if values.max() > MOST_CLASSES:
        raise MutamorphError(f"{origin} holds {values.max()}. Number the classes from 0.")
    return Frame.of(image).mask(values.astype(np.int16), origin)


def _from_file(path: Path) -> np.ndarray:
    with opened(path) as mask:
        if mask.format == "JPEG":
            raise MutamorphError(f"{path} is a JPEG, which blurs class numbers. Save masks as PNG.")
        return np.asarray(ImageOps.exif_transpose(mask))


def _name(place: Path | int) -> str:
    return f"labels[{place}]" if isinstance(place, int) else str(place)
