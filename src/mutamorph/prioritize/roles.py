"""Which inputs the ranker learns from, and which follow-ups are drawn. This loads no torch."""

import numpy as np

from mutamorph.config.data import DataConfig, Split
from mutamorph.config.ranking import SOURCES_PER_BLOCK
from mutamorph.config.subjects import DataSpec
from mutamorph.seeding import derive_seed
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.tasks import Task


def learning_split(data: DataConfig) -> Split:
    return "validation" if data.validation else "test"


def learning_rows(spec: DataSpec, task: Task, data: Dataset, split: Split) -> np.ndarray:
    """A mask. Without a validation set, half of the labelled test inputs, whatever their labels."""
    if data.labels is None or split != learning_split(spec.data):
        return np.zeros(len(data), bool)
    learns = task.is_labelled(data.labels)
    if split == "test":
        rng = np.random.default_rng(derive_seed(spec.seed, "halves"))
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
