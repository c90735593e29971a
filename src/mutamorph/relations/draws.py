"""Random numbers for a whole batch, in which each input has a seed of its own."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from mutamorph.core.predictor import Batch


def uniform(seeds: np.ndarray, stream: int, count: int) -> np.ndarray:
    """SplitMix64 for all rows at once: a generator for each would cost more than the model."""
    steps = np.arange(1, count + 1, dtype=np.uint64) + np.uint64(stream << 32)
    state = seeds.astype(np.uint64)[:, None] + steps * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state >> np.uint64(12)) + 0.5) / 2**52


@contextmanager
def own_generators(batch: Batch) -> Iterator[None]:
    """The global generators of `random`, numpy and torch are left as they were found."""
    states: Any = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([batch.device] if getattr(batch, "is_cuda", False) else []):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def seed_generators(seed: int, batch: Batch) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if getattr(batch, "is_cuda", False):
        torch.cuda.manual_seed(seed)
