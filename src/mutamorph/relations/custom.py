"""A user's own function as a relation."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from mutamorph.core.dataset import objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch
from mutamorph.core.usercode import describe
from mutamorph.data.batches import join


def apply_custom(
    name: str, function: Callable[[Any], Any], batched: bool, batch: Batch, seeds: np.ndarray
) -> Batch:
    if batched:
        return _checked(name, function, batch)
    results = []
    states: Any = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([batch.device] if getattr(batch, "is_cuda", False) else []):
        for row, seed in enumerate(seeds.tolist()):
            _seed_everything(seed, batch)
            results.append(_checked(name, function, batch[row : row + 1]))
        _seed_everything(int(seeds[0]), batch)
        again = _checked(name, function, batch[:1])
    random.setstate(states[0])
    np.random.set_state(states[1])
    if not _is_same(again, results[0]):
        raise MutamorphError(
            f"The relation '{name}' gave two results for one input, so they cannot be rebuilt. "
            "Draw from torch.rand, numpy.random.rand or random, which are seeded for each source."
        )
    if len({result.shape for result in results}) > 1:
        raise MutamorphError(f"The relation '{name}' must give equal sizes for equal sizes.")
    return join(results)


def _seed_everything(seed: int, batch: Batch) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if getattr(batch, "is_cuda", False):
        torch.cuda.manual_seed(seed)


def _is_same(first: Batch, second: Batch) -> bool:
    if isinstance(first, torch.Tensor):
        return torch.equal(first.nan_to_num(), second.nan_to_num())
    return first.tolist() == second.tolist()


def _checked(name: str, function: Callable[[Any], Any], batch: Batch) -> Batch:
    is_text = not isinstance(batch, torch.Tensor)
    try:
        # A copy, because the same inputs also go to the other relations.
        result = function(list(batch) if is_text else batch.clone())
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
