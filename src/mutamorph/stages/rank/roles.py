"""Which inputs the ranker learns from, and which follow-ups are drawn. This loads no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.seeding import derive_seed
from mutamorph.data.settings import Split
from mutamorph.stages.rank.settings import SOURCES_PER_BLOCK

if TYPE_CHECKING:
    from mutamorph.subjects.subject import Subject


def learning_split(splits: Sequence[Split]) -> Split:
    return "validation" if "validation" in splits else "test"


def learning_rows(subject: Subject, data: Dataset, split: Split) -> np.ndarray:
    """A mask. Without a validation set, half of the labelled test inputs, whatever their labels."""
    if data.labels is None or split != learning_split(subject.splits):
        return np.zeros(len(data), bool)
    learns = subject.task.is_labelled(data.labels)
    if split == "test":
        rng = np.random.default_rng(derive_seed(subject.seed, "halves"))
        labelled = rng.permutation(np.flatnonzero(learns))
        learns[labelled[len(labelled) // 2 :]] = False
    return learns


def draw_followups(
    sources: int, composites: int, multiple: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs of a source and a node of the relation tree, sorted."""
    count = min(round(multiple * sources), sources * composites)
    pairs = np.sort(np.random.default_rng(seed).choice(sources * composites, count, replace=False))
    source, composite = np.divmod(pairs, max(1, composites))
    return source, composite + 1


def shard_count(sources: int, shard_size: int) -> int:
    blocks = -(-sources // SOURCES_PER_BLOCK)
    return min(blocks, -(-sources // shard_size))


def blocks_of(sources: int, shard: int = 0, shards: int = 1) -> list[np.ndarray]:
    """The rows of each block in one shard."""
    blocks = np.split(np.arange(sources), range(SOURCES_PER_BLOCK, sources, SOURCES_PER_BLOCK))
    return blocks[len(blocks) * shard // shards : len(blocks) * (shard + 1) // shards]
