"""A user's own function, or a library's transform, as a relation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from mutamorph.core.dataset import objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch
from mutamorph.core.spatial.geometry import Step
from mutamorph.core.usercode import describe, load_object
from mutamorph.data.batches import join
from mutamorph.relations.draws import own_generators, seed_generators
from mutamorph.relations.kinds import Custom
from mutamorph.relations.libraries import adapted, library_of, moves_pixels
from mutamorph.relations.maps import Size

# A photo is a batch of its own, so to repeat every batch's first input would double the cost.
_REPEATED_BATCHES = 16


class CustomTransform:
    def __init__(self, relation: Custom) -> None:
        self._name, self._is_batched = relation.name, relation.batched
        self._function = _function_of(relation)
        self._batches = 0

    def __call__(self, batch: Batch, seeds: np.ndarray) -> Batch:
        if self._is_batched:
            return _checked(self._name, self._function, batch)
        self._batches += 1
        with own_generators(batch):
            results = [self._seeded(batch, seeds, row) for row in range(len(seeds))]
            is_repeated = self._batches <= _REPEATED_BATCHES
            if is_repeated and not _is_same(self._seeded(batch, seeds, 0), results[0]):
                raise MutamorphError(
                    f"The relation '{self._name}' gave two results for one input, so they cannot "
                    "be rebuilt. Draw from torch.rand, numpy.random.rand or random, which are "
                    "seeded for each source."
                )
        if len({result.shape for result in results}) > 1:
            raise MutamorphError(
                f"The relation '{self._name}' must give equal sizes for equal sizes."
            )
        return join(results)

    def _seeded(self, batch: Batch, seeds: np.ndarray, row: int) -> Batch:
        seed_generators(int(seeds[row]), batch)
        return _checked(self._name, self._function, batch[row : row + 1])


def custom_map(relation: Custom) -> Callable[[Size, Size, int], Step]:
    """Without a `map`, the relation is taken to leave every point where it is."""
    if relation.map is None and moves_pixels(load_object(relation.function)):
        raise MutamorphError(
            f"The relation '{relation.name}' moves or covers pixels, and boxes and masks cannot "
            "follow. Use a built-in relation, or a function with a `map`."
        )

    def step(before: Size, after: Size, seed: int) -> Step:
        if relation.map is None:
            return Step()
        try:
            with own_generators(None):
                seed_generators(seed, None)  # So that it can repeat the function's draws.
                found = np.array(load_object(relation.map)(*before, **relation.arguments), float)
            matrix = np.vstack([found, [0, 0, 1]])[:3].reshape(3, 3)
            np.linalg.inv(np.asarray_chkfinite(matrix))
        except Exception as error:
            raise MutamorphError(
                f"The map of '{relation.name}' must return a 2 x 3 or 3 x 3 matrix that can be "
                f"inverted. {describe(error)}"
            ) from error
        return Step.of_pixels(matrix / matrix[2, 2], before, after)

    return step


def _function_of(relation: Custom) -> Callable[[Any], Any]:
    target = load_object(relation.function)
    if not library_of(target):
        return partial(target, **relation.arguments)
    if relation.batched:
        raise MutamorphError(
            f"The relation '{relation.name}' is a transform, which may be random. Remove `batched`."
        )
    if not isinstance(target, type) and relation.arguments:
        raise MutamorphError(
            f"The relation '{relation.name}' is a transform that is built already. Name its class "
            "to give it `arguments` or `levels`."
        )
    try:
        return adapted(target(**relation.arguments) if isinstance(target, type) else target)
    except Exception as error:
        raise MutamorphError(
            f"The relation '{relation.name}' cannot be built. {describe(error)}"
        ) from error


def _is_same(first: Batch, second: Batch) -> bool:
    if isinstance(first, torch.Tensor):
        return torch.equal(first.nan_to_num(), second.nan_to_num())
    return first.tolist() == second.tolist()


def _checked(name: str, function: Callable[[Any], Any], batch: Batch) -> Batch:
    is_text = not isinstance(batch, torch.Tensor)
    try:
        # A copy, because the same inputs also go to the other relations.
        result = function(list(batch) if is_text else batch.to("cpu", copy=True))
    except Exception as error:
        raise MutamorphError(f"The relation '{name}' failed. {describe(error)}") from error
    if is_text:
        wanted = f"a list of {len(batch)} texts"
        if isinstance(result, list) and [type(text) for text in result] == [str] * len(batch):
            return objects(result)
    else:
        wanted = f"a {batch.dtype} tensor like its input, of shape {tuple(batch.shape)}"
        if isinstance(result, torch.Tensor) and _fits(result, batch):
            return result.detach().to(batch.device).contiguous()
    found = (
        f"{getattr(result, 'dtype', type(result).__name__)} {tuple(getattr(result, 'shape', ()))}"
    )
    raise MutamorphError(f"The relation '{name}' returned {found}. It must return {wanted}.")


def _fits(result: torch.Tensor, batch: torch.Tensor) -> bool:
    if result.dtype != batch.dtype or result.ndim != batch.ndim or len(result) != len(batch):
        return False
    return (
        result.shape[1] in (1, 3) and result.numel() > 0
        if batch.ndim == 4
        else result.shape == batch.shape
    )
