"""Finds out which follow-ups of a shard are byte-identical. No pixel is stored."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.failures.measure import fill_grid
from mutamorph.failures.shards import write_manifest
from mutamorph.files import StrPath
from mutamorph.progress import progress
from mutamorph.relations.followups import Followups
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import Batch


def generate(followups: Followups, sources: np.ndarray, manifest: StrPath) -> None:
    nodes = followups.tree.size
    with progress(None, "generate", total=len(sources) * nodes, unit="input") as bar:

        def same_as(block: np.ndarray) -> np.ndarray:
            digests = ((ids, _digest(batch)) for ids, batch in followups.walk(block))
            return _first_equal(fill_grid(digests, block, nodes, bar))

        write_manifest(manifest, ((b, same_as(b)) for b in followups.blocks(sources)), nodes)


def _first_equal(grid: np.ndarray) -> np.ndarray:
    """For each cell, the first column of its row that holds the same value."""
    order = grid.argsort(axis=1)
    ranked = np.take_along_axis(grid, order, 1)
    is_new = np.ones(grid.shape, bool)
    is_new[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    firsts = np.minimum.reduceat(order.ravel(), np.flatnonzero(is_new))
    same_as = np.empty(grid.shape, np.int32)
    np.put_along_axis(same_as, order, firsts[is_new.cumsum() - 1].reshape(grid.shape), 1)
    return same_as


def _digest(batch: Batch) -> Tensor:
    """64 bits an input. For tensors a random linear hash, which runs where the batch lies."""
    if not isinstance(batch, Tensor):
        digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in batch)
        return torch.frombuffer(bytearray(digests), dtype=torch.int64)
    content = batch.reshape(-1).view(torch.uint8).view(len(batch), -1)
    if content.shape[1] % 4:
        content = functional.pad(content, (0, -content.shape[1] % 4))
    words = content.view(torch.int32)
    keys = _keys(words.shape[1], batch.device)
    return words.long().mul_(keys).sum(1) ^ derive_seed(*batch.shape[1:])


@lru_cache(maxsize=4)
def _keys(count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.PCG64(0).random_raw(count).view(np.int64)).to(device)
