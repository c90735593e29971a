"""A relation bound to its parameters, ready to apply."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mutamorph.core.dataset import Column
from mutamorph.core.lazy import resolve
from mutamorph.core.predictor import Batch
from mutamorph.relations.custom import CustomTransform
from mutamorph.relations.kinds import KINDS, Custom, Relation

Transform = Callable[[Batch, np.ndarray], Batch]
"""Maps inputs, and a seed for each, to their follow-ups. Equal arguments give equal results."""


def bind(relation: Relation, columns: Sequence[Column] = ()) -> Transform:
    if isinstance(relation, Custom):
        return CustomTransform(relation)
    builtin = resolve(KINDS[relation.kind or relation.family].function)
    accepted = inspect.signature(builtin).parameters
    options = {key: value for key, value in [*relation, ("columns", columns)] if key in accepted}
    if "seeds" in accepted:
        return partial(builtin, **options)
    return lambda batch, _seeds: builtin(batch, **options)
