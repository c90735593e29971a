"""The table of relations, and each one bound to its parameters."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mutamorph.config.relations import Custom, Relation
from mutamorph.relations import pixels, table, text, warps
from mutamorph.relations.custom import apply_custom
from mutamorph.subjects.batches import Batch
from mutamorph.subjects.dataset import Column
from mutamorph.usercode import load_object

Transform = Callable[[Batch, np.ndarray], Batch]
"""Maps inputs, and a seed for each, to their follow-ups. Equal arguments give equal results."""

FUNCTIONS: dict[str, Callable[..., Batch]] = {
    "rotation": warps.rotation,
    "brightness": pixels.brightness,
    "sharpness": pixels.sharpness,
    "contrast": pixels.contrast,
    "blur": pixels.blur,
    "shear": warps.shear,
    "translation": warps.translation,
    "hflip": warps.hflip,
    "vflip": warps.vflip,
    "scale": warps.scale,
    "crop": warps.crop,
    "noise": pixels.noise,
    "saturation": pixels.saturation,
    "bit_depth": pixels.bit_depth,
    "jpeg": pixels.jpeg,
    "erosion": pixels.erosion,
    "dilation": pixels.dilation,
    "fog": pixels.fog,
    "identity": pixels.identity,
    "character_shuffle": text.character_shuffle,
    "character_replace": text.character_replace,
    "character_repeat": text.character_repeat,
    "discrete_replace": table.discrete_replace,
    "continuous_modify": table.continuous_modify,
}


def bind(
    relation: Relation, columns: Sequence[Column] = (), function: Callable[..., Any] | None = None
) -> Transform:
    """`function` stands in for the one that a custom relation names."""
    if isinstance(relation, Custom):
        own = partial(function or load_object(relation.function), **relation.arguments)
        return partial(apply_custom, relation.name, own, relation.batched)
    builtin = FUNCTIONS[relation.kind or relation.name]
    accepted = inspect.signature(builtin).parameters
    options = {key: value for key, value in [*relation, ("columns", columns)] if key in accepted}
    if "seeds" in accepted:
        return partial(builtin, **options)
    return lambda batch, _seeds: builtin(batch, **options)
