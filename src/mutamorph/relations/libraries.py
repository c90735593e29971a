"""torchvision's and albumentations' transforms as functions of a uint8 NCHW tensor."""

import re
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from random import Random, getrandbits
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mutamorph.data.images import pixels_of, to_pillow

_TAKE_PILLOW = ("ToTensor", "PILToTensor")
_GEOMETRIC = re.compile("Flip|Crop|Pad|Rotat|Affine|Perspective|Elastic|Zoom|Erasing|Aug")


def library_of(transform: Any) -> str | None:
    """Of a transform, of its class, or of a user's subclass."""
    kind = transform if isinstance(transform, type) else type(transform)
    homes = {parent.__module__.partition(".")[0] for parent in kind.__mro__}
    return next((library for library in _CALLS if library in homes), None)


def moves_pixels(transform: Any) -> bool:
    """Whether a library's transform, or any step of it, is one that the library calls geometric."""
    if not (library := library_of(transform)):
        return False
    kind = transform if isinstance(transform, type) else type(transform)
    if library == "albumentations":
        is_geometric = any(parent.__name__ == "DualTransform" for parent in kind.__mro__)
    else:
        is_geometric = bool(_GEOMETRIC.search(kind.__name__))
    return is_geometric or any(map(moves_pixels, getattr(transform, "transforms", ())))


def adapted(transform: Any) -> Callable[[Tensor], Tensor]:
    """A copy is used, so that the caller's own transform keeps its random state."""
    call = partial(_CALLS[str(library_of(transform))], deepcopy(transform))
    return lambda images: torch.stack([_on_any_image(call, image) for image in images])


def _on_any_image(call: Callable[[Tensor], Any], image: Tensor) -> Tensor:
    try:
        return _as_bytes(call(image))
    except (TypeError, ValueError, RuntimeError):
        if len(image) == 3:
            raise
    # Sets of photos hold a few grey ones, which some transforms refuse.
    result = _as_bytes(call(image.repeat(3, 1, 1)))
    return result[:1] if (result == result[:1]).all() else result


def _torchvision(transform: Any, image: Tensor) -> Any:
    steps = [type(step).__name__ for step in getattr(transform, "transforms", [transform])]
    takes_pillow = "ToPILImage" not in steps and any(step in _TAKE_PILLOW for step in steps)
    return transform(to_pillow(image.cpu().numpy()) if takes_pillow else image)


def _albumentations(transform: Any, image: Tensor) -> Any:
    # It has generators of its own. `set_random_seed` would give all steps the same draws.
    seed = getrandbits(63)
    transform.set_random_state(np.random.default_rng(seed), Random(seed))
    pixels = image.permute(1, 2, 0).squeeze(2) if len(image) == 1 else image.permute(1, 2, 0)
    result = transform(image=np.ascontiguousarray(pixels.cpu().numpy()))["image"]
    if isinstance(result, np.ndarray):
        return torch.from_numpy(np.atleast_3d(result).transpose(2, 0, 1).copy())
    return result


def _as_bytes(result: Any) -> Tensor:
    if isinstance(result, Image.Image):
        return torch.from_numpy(pixels_of(result))
    values = result.as_subclass(Tensor)
    if not values.is_floating_point():
        return values
    # Interpolation may overshoot a little, but normalised values lie far outside.
    if values.min() < -0.25 or values.max() > 1.25:
        raise ValueError("its values leave [0, 1]. Move Normalize from it to `preprocess`")
    return (values.clamp(0, 1) * 255).round().to(torch.uint8)


_CALLS = {"torchvision": _torchvision, "albumentations": _albumentations}
