"""Where each geometric relation takes an image's points.

The relations are built from these maps, so boxes and masks cannot move otherwise than the pixels.
A function takes the image's size, the seed if it is random, and the relation's parameters.
"""

from math import cos, radians, sin, sqrt

import numpy as np

from mutamorph.core.spatial.geometry import Step
from mutamorph.relations.draws import uniform

Matrix = tuple[float, ...]
"""From a follow-up's pixel to the source's, as Pillow takes it: 6 numbers for an affine map, or 8
for a perspective one."""
Size = tuple[int, ...]
"""Height and width."""


def rotation(size: Size, *, degrees: float) -> Matrix:
    height, width = size
    angle = -radians(degrees % 360)
    # Rounded and summed as Pillow does, so that the same pixel wins at a tie.
    along, across = round(cos(angle), 15), round(sin(angle), 15)
    left = along * -width / 2 + across * -height / 2 + width / 2
    top = -across * -width / 2 + along * -height / 2 + height / 2
    return along, across, left, -across, along, top


def perspective(size: Size, *, tilt: float) -> Matrix:
    """The right edge turns away and gets shorter, while all four corners stay in the frame."""
    height, width = size
    return 1 - tilt, 0, 0, -tilt * height / (2 * width), 1, 0, -tilt / width, 0


def shear(size: Size, *, factor: float) -> Matrix:
    return 1, factor, 0, 0, 1, 0


def translation(size: Size, *, x: int, y: int) -> Matrix:
    return 1, 0, x, 0, 1, y


def hflip(size: Size) -> Matrix:
    return -1, 0, size[1], 0, 1, 0


def vflip(size: Size) -> Matrix:
    return 1, 0, 0, 0, -1, size[0]


def scale(size: Size, *, factor: float) -> Matrix:
    return _zoom(size, 1 / factor, 0.5, 0.5)


def crop(size: Size, *, seed: int, share: float) -> Matrix:
    return _zoom(size, share, *np.random.default_rng(seed).random(2).tolist())


def occlusion(size: Size, *, seed: int, share: float) -> Step:
    starts, sides = occluded(size, np.array([seed]), share)
    top, left, bottom, right = np.append(starts[0] / size, (starts[0] + sides) / size).tolist()
    return Step(covered=(left, top, right, bottom))


def occluded(size: Size, seeds: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The top and left of each seed's rectangle, and the height and width of all."""
    height, width = size
    wide = max(1, round(sqrt(share) * width))
    sides = np.array([min(height, max(1, round(share * height * width / wide))), wide])
    return np.floor(uniform(seeds, 0, 2) * (size - sides + 1)), sides


def as_step(found: Matrix | Step, size: Size) -> Step:
    if isinstance(found, Step):
        return found
    backward = np.array([*(*found, 0, 0)[:8], 1], float).reshape(3, 3)
    return Step.of_pixels(np.linalg.inv(backward), size, size)


def _zoom(size: Size, share: float, across: float, down: float) -> Matrix:
    height, width = size
    return share, 0, (1 - share) * width * across, 0, share, (1 - share) * height * down
