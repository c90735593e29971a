"""Scales pixel values to 8 bits. The scale never depends on what one image shows."""

import numpy as np

from mutamorph.core.dataset import Decoding
from mutamorph.core.errors import MutamorphError

_WHITE_16 = 2**16 - 1
_REMEDY = (
    "Set data.pixel_range (in Python, `pixel_range`) to the values of black and white, such as "
    "[0, 4095] for 12 bits"
)


def eight_bit(values: np.ndarray, decoding: Decoding, origin: object) -> np.ndarray:
    """By the user's range, or else by that of the values' type, where the type has one."""
    wanted = decoding.pixel_range
    # A range that 8 bits cannot hold is meant for the deeper images of the set.
    if values.dtype == np.uint8 and not (wanted and wanted[0] >= 0 and 1 < wanted[1] < 255):
        return values
    low, high = float(values.min()), float(values.max())
    found = f"{origin}: pixel values run from {low:.6g} to {high:.6g}"
    if np.isnan(low):
        raise MutamorphError(f"{origin}: some pixel values are NaN. Replace them with numbers.")
    if wanted:
        # A bound such as 0.3 is rounded in float32 pixels.
        slack = 1e-6 * (wanted[1] - wanted[0])
        if low < wanted[0] - slack or high > wanted[1] + slack:
            raise MutamorphError(
                f"{found}, outside data.pixel_range [{wanted[0]:g}, {wanted[1]:g}]. Widen the "
                "range, or clip the images to it."
            )
    elif values.dtype.kind in "bf" and low >= 0 and high <= 1:
        wanted = 0, 1
    elif values.dtype == np.uint16 and (
        decoding.fills_16_bits or fills_16_bits(values) or not _brightest(values)
    ):
        wanted = 0, _WHITE_16
    else:
        raise MutamorphError(
            f"{found}, so which value is white cannot be told. {_REMEDY}, and leave "
            "normalisation to `preprocess`."
        )
    scaled = np.subtract(values, wanted[0], dtype=np.result_type(values, np.float32))
    scaled *= 255 / (wanted[1] - wanted[0])
    return np.rint(scaled, out=scaled).astype(np.uint8)


def fills_16_bits(values: np.ndarray) -> bool:
    """Scanners and cameras store 10, 12 or 14 bits in files of 16."""
    return _brightest(values) > _WHITE_16 // 2


def _brightest(values: np.ndarray) -> int:
    """The largest value also marks missing pixels, so it shows nothing."""
    return int(values.max(initial=0, where=values < _WHITE_16))
