"""Builds follow-ups down the prefix tree: one transform each, in batches, in bounded memory."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.seeding import derive_seed
from mutamorph.core.spatial.geometry import View
from mutamorph.data.batches import read_batches, regroup, take
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.transforms import bind, bind_map
from mutamorph.relations.tree import NO_CHILD, Tree

# Sources times composites handled at once. It bounds the masks and the results in memory,
# and keeps a block's manifest within one Parquet row group.
_MOST_CELLS = 2**19
_MOST_SPATIAL_CELLS = 2**11
Views = dict[tuple[int, int], View]
"""By source and node, how the source's points reach that follow-up."""


class Followups:
    """The follow-ups of one data set. An id is a row `(source, node)`; node 0 is the source."""

    def __init__(self, dataset: Dataset, config: RelationsConfig, seed: int) -> None:
        self.dataset, self.relations = dataset, config
        self.tree = Tree(config)
        self.seed = seed
        self._transforms = [bind(relation, dataset.columns) for relation in config.use or []]
        self._maps = list(map(bind_map, config.use or [])) if dataset.is_spatial else []
        # By family, so that the levels of a ladder differ in strength alone.
        self._relation_seeds = [derive_seed(relation.family) for relation in config.use or []]

    @classmethod
    def of_test_split(cls, settings: Mapping[str, Any]) -> Self:
        """From a job's settings: `data`, a DataSpec, and `relations`."""
        spec = DataSpec(**settings["data"])
        return cls(read_split(spec, "test"), RelationsConfig(**settings["relations"]), spec.seed)

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        """`sources` in parts small enough for `walk`."""
        most = _MOST_SPATIAL_CELLS if self.dataset.is_spatial else _MOST_CELLS
        step = max(1, most // len(self.tree.paths))
        return [sources[start : start + step] for start in range(0, len(sources), step)]

    def walk(
        self, sources: np.ndarray, wanted: np.ndarray | None = None, views: Views | None = None
    ) -> Stream:
        """Yields `(ids, batch)` for each cell of `wanted`, a mask over `sources` and the nodes.

        `sources` is sorted. By default every cell is wanted. `views` gains each cell before it is
        yielded.
        """
        if wanted is None:
            wanted = np.ones((len(sources), self.tree.size), bool)
        needed = self.tree.with_ancestors(wanted)
        wanted = np.pad(wanted, [(0, 0), (0, needed.shape[1] - wanted.shape[1])])
        seeds = self._source_seeds(sources)

        def children(rows: np.ndarray, nodes: np.ndarray, batch: Batch) -> Stream:
            below = self.tree.children[nodes].T
            is_needed = (below != NO_CHILD) & needed[rows, below]
            for relation in np.flatnonzero(is_needed.any(1)).tolist():
                chosen = np.flatnonzero(is_needed[relation])
                parents = batch if len(chosen) == len(rows) else take(batch, chosen)
                own_seeds = seeds[rows[chosen]] ^ self._relation_seeds[relation]
                cells = np.stack([rows[chosen], below[relation, chosen]], 1)
                built = self._transforms[relation](parents, own_seeds)
                if views is not None:
                    sizes = tuple(parents.shape[2:]), tuple(built.shape[2:])
                    own = sources[rows[chosen]], nodes[chosen], cells[:, 1], own_seeds
                    for source, parent, node, seed in np.stack(own, 1).tolist():
                        step = self._maps[relation](*sizes, seed)
                        views[source, node] = views.get((source, parent), View()).then(step)
                yield cells, built

        def descend(cells: np.ndarray, batch: Batch) -> Stream:
            rows, nodes = cells.T
            if len(chosen := np.flatnonzero(wanted[rows, nodes])):
                ids = np.stack([sources[rows[chosen]], nodes[chosen]], 1)
                yield ids, batch if len(chosen) == len(rows) else take(batch, chosen)
            for below in regroup(children(rows, nodes, batch)):
                yield from descend(*below)

        for found, batch in read_batches(self.dataset, sources[needed[:, 0]]):
            rows = np.searchsorted(sources, found)
            yield from descend(np.stack([rows, np.zeros_like(rows)], 1), batch)

    def pairs(self, sources: np.ndarray, nodes: np.ndarray) -> Stream:
        """Yields `(positions, batch)`: position i is `sources[i]` under `nodes[i]`."""
        order = np.lexsort((nodes, sources))
        keys = (np.asarray(sources, np.int64) * self.tree.size + nodes)[order]
        for block in self.blocks(np.unique(sources)):
            start, stop = np.searchsorted(
                keys, np.array([block[0], block[-1] + 1]) * self.tree.size
            )
            wanted = np.zeros((len(block), self.tree.size), bool)
            at = order[start:stop]
            wanted[np.searchsorted(block, sources[at]), nodes[at]] = True
            for ids, batch in self.walk(block, wanted):
                built = ids[:, 0] * self.tree.size + ids[:, 1]
                first, last = (np.searchsorted(keys, built, side) for side in ("left", "right"))
                # A pair that was asked for twice is built once.
                rows = np.repeat(np.arange(len(ids)), last - first)
                within = np.arange(len(rows)) - np.searchsorted(rows, rows)
                yield order[first[rows] + within], take(batch, rows)

    def describe(self, cell: np.ndarray) -> str:
        source, node = cell
        name = f"'{self.dataset.names[source]}'"
        return f"{name} after {self.tree.names[node]}" if node else name

    def _source_seeds(self, sources: np.ndarray) -> np.ndarray:
        return MODALITIES[self.dataset.modality].seeds(self.seed, self.dataset.names[sources])
