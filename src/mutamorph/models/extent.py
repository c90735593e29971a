"""Where in an image a model's input lies, so that its boxes and masks can be put back."""

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.geometry import WHOLE, Box
from mutamorph.models.preprocess import crop_starts, preprocess, resized_sides
from mutamorph.models.settings import PreprocessConfig


def extent_of(config: PreprocessConfig, image: Tensor, prepared: tuple[int, ...]) -> Box:
    """In shares of `image`, a batch of one. `prepared` is the height and width that it becomes."""
    if config.function:
        return _probed(config, image, prepared)
    sides = resized_sides((image.shape[2], image.shape[3]), config)
    top, left = crop_starts(sides, prepared, config) if config.crop else (0, 0)
    height, width = sides
    return left / width, top / height, (left + prepared[1]) / width, (top + prepared[0]) / height


def _probed(config: PreprocessConfig, image: Tensor, prepared: tuple[int, ...]) -> Box:
    """A user's function may resize, crop and pad. Where a white patch ends up tells how."""
    sides = np.array(image.shape[2:])
    starts = (sides - sides.min() // 2) // 2
    stops = sides - starts
    probes = torch.zeros(3, *image.shape[1:], dtype=torch.uint8)
    probes[1, :, starts[0] : stops[0], starts[1] : stops[1]] = 255
    probes[2, :, starts[0] : sides[0] // 2, starts[1] : sides[1] // 2] = 255
    black, *marked = preprocess(probes, config).float()
    patch, corner = (_bounds((own - black).abs().sum(0)) for own in marked)
    is_inside = (patch[0] > 0).all() and (patch[1] < prepared).all()
    if not is_inside or np.abs(corner[0] - patch[0]).max() > 1:
        raise MutamorphError(
            "`preprocess` moves the image in a way that boxes and masks cannot follow. Let it only "
            "resize, crop and pad, or make it a part of the model."
        )
    if np.abs(patch - np.array([starts, stops]) * prepared / sides).max() <= 1:
        return WHOLE
    shares = (stops - starts) / sides / (patch[1] - patch[0])
    top, left = (starts / sides - patch[0] * shares).tolist()
    bottom, right = (np.array([top, left]) + prepared * shares).tolist()
    return left, top, right, bottom


def _bounds(change: Tensor) -> np.ndarray:
    """The first row and column of what changed most, and those after the last."""
    places = (change >= change.max() / 2).nonzero().numpy()
    return np.array([places.min(0), places.max(0) + 1])
