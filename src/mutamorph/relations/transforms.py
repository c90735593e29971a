"""A relation bound to its parameters, ready to apply."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mutamorph.core.dataset import Column
from mutamorph.core.lazy import resolve
from mutamorph.core.predictor import Batch
from mutamorph.core.spatial.geometry import Step
from mutamorph.relations.custom import CustomTransform, custom_map
from mutamorph.relations.kinds import KINDS, Custom, Relation
from mutamorph.relations.maps import Size, as_step

Transform = Callable[[Batch, np.ndarray], Batch]
"""Maps inputs, and a seed for each, to their follow-ups. Equal arguments give equal results."""
Map = Callable[[Size, Size, int], Step]
"""From the sizes of an image and of its follow-up, and the seed, to what happened to its points."""


def bind(relation: Relation, columns: Sequence[Column] = ()) -> Transform:
    if isinstance(relation, Custom):
        return CustomTransform(relation)
    builtin = resolve(KINDS[relation.kind or relation.family].function)
    options = _accepted(builtin, **dict(relation), columns=columns)
    if "seeds" in inspect.signature(builtin).parameters:
        return partial(builtin, **options)
    return lambda batch, _seeds: builtin(batch, **options)


def bind_map(relation: Relation) -> Map:
    if isinstance(relation, Custom):
        return custom_map(relation)
    if (name := KINDS[relation.kind or relation.family].map) is None:
        return lambda _before, _after, _seed: Step()
    own = resolve(name)
    return lambda size, _after, seed: as_step(
        own(size, **_accepted(own, **dict(relation), seed=seed)), size
    )


def _accepted(function: Callable[..., Any], /, **offered: Any) -> dict[str, Any]:
    accepted = inspect.signature(function).parameters
    return {key: value for key, value in offered.items() if key in accepted}
