"""`mutamorph.augment`: relations as a transform for the user's own training loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mutamorph.api.relations import relations_from
from mutamorph.core.errors import MutamorphError
from mutamorph.models.preprocess import grey
from mutamorph.relations.ladders import training_chances
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.transforms import bind

_OVERSHOOT = 0.25
"""Interpolation may leave [0, 1] by this much. Normalised values lie farther out."""


class Augment:
    """Changes an image, or each of a batch, and gives it back in its own form."""

    def __init__(self, relations: RelationsConfig) -> None:
        self._relations = relations
        self._transforms = [bind(relation) for relation in relations.use or []]
        self._chances = torch.tensor(training_chances(relations.names))

    def __reduce__(self) -> tuple[Any, ...]:
        return Augment, (self._relations,)

    def __repr__(self) -> str:
        return f"augment({self._relations.names})"

    def __call__(self, image: Any) -> Any:
        if isinstance(image, Tensor):
            return self._any_layout(image, prefers_last=False)
        if isinstance(image, np.ndarray):
            return self._any_layout(torch.from_numpy(image.copy()), prefers_last=True).numpy()
        if isinstance(image, Image.Image) and image.mode in ("L", "RGB"):
            return Image.fromarray(self(np.asarray(image)))
        if isinstance(image, Image.Image):
            raise MutamorphError(
                f"augment: the image has mode {image.mode}. Convert it to RGB or L first."
            )
        raise MutamorphError(
            f"augment: a {type(image).__name__} is no image. Give a Pillow image, an array or a "
            "tensor, without its label."
        )

    def _any_layout(self, values: Tensor, prefers_last: bool) -> Tensor:
        if values.ndim == 2:
            return self._one(values[None])[0]
        if values.ndim == 4:
            return torch.stack([self._any_layout(image, prefers_last) for image in values])
        is_first, is_last = (values.ndim == 3 and values.shape[at] in (1, 3) for at in (0, -1))
        if is_last and (prefers_last or not is_first):
            return self._one(values.permute(2, 0, 1)).permute(1, 2, 0).contiguous()
        if is_first:
            return self._one(values)
        raise MutamorphError(
            f"augment: the shape {tuple(values.shape)} is no grey or RGB image. Give HW, or CHW or "
            "HWC with 1 or 3 channels, or a batch of those two."
        )

    def _one(self, image: Tensor) -> Tensor:
        pixels = _as_bytes(image)[None].contiguous()
        # Torch's generator is the one that a DataLoader seeds anew for each worker and epoch.
        choice, seeds = int(torch.multinomial(self._chances, 1)), torch.randint(2**62, (1,))
        if not choice:
            return image
        changed = self._transforms[choice - 1](pixels, seeds.numpy())
        changed = (grey(changed) if len(image) == 1 else changed.expand(-1, 3, -1, -1))[0]
        return (
            (changed / 255 if image.is_floating_point() else changed).to(image.dtype).contiguous()
        )


def augment(relations: Sequence[Any]) -> Augment:
    """A transform that gives each image one of `relations` or none, at random.

    `relations` takes what `scan` takes. A ladder is as likely as any other relation, or as none,
    and then one of its levels is drawn. Images are Pillow's, or arrays or tensors of uint8 or of
    floats in [0, 1], so put the transform before any normalisation.
    """
    chosen = relations_from(relations, "image")
    if not chosen.use:
        raise MutamorphError("relations: there are none. Give at least one.")
    for relation in (relation for relation in chosen.use if relation.expect):
        raise MutamorphError(
            f"relations: '{relation.family}' has `expect`, so it changes the label, which a "
            "transform cannot do. Leave it out, or train with `study.augmentation`."
        )
    return Augment(chosen)


def _as_bytes(image: Tensor) -> Tensor:
    if image.dtype == torch.uint8:
        return image
    if not image.is_floating_point():
        raise MutamorphError(f"augment: the image is {image.dtype}. Give uint8, or floats.")
    low, high = map(float, image.detach().aminmax())
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        raise MutamorphError(
            f"augment: the image's values run from {low:.3g} to {high:.3g}. Give uint8, or floats "
            "in [0, 1], and put the transform before Normalize."
        )
    return (image.detach().float().clamp(0, 1) * 255).round().to(torch.uint8)
