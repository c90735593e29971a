"""Every verdict of a subject, by relation: a byte for each pair, and 12 for each failure."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from mutamorph.core.distinct import distinct
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.grids import Block
from mutamorph.stages.failures.result import Failures


class Evidence:
    def __init__(
        self, criteria: Criteria, outcomes: Iterable[Outcomes], sources: int, failures: np.ndarray
    ) -> None:
        """`failures` counts them for each node, so that each is stored once and in its place."""
        self.tree, self.sources, self.failures = criteria.tree, sources, failures
        self.valid = np.zeros((self.tree.size, sources), bool)
        self._starts = np.concatenate([[0], failures.cumsum()])
        self._sources = np.empty(failures.sum(), np.int32)
        self._types = np.empty(failures.sum(), np.int64)
        filled = self._starts[:-1].copy()
        for block in outcomes:
            self.valid[:, block.sources] = block.valid.T
            nodes, rows = np.nonzero(block.failed.T)
            counts = block.failed.sum(0)
            places = (filled - counts.cumsum() + counts)[nodes] + np.arange(len(nodes))
            self._sources[places] = block.sources[rows]
            sides = block.predictions[rows, 0], block.predictions[rows, nodes]
            self._types[places] = criteria.task.fault_types(*sides)
            filled += counts
        self.all_types = distinct(self._types)

    @classmethod
    def of(cls, found: Failures, blocks: Iterable[Block]) -> Self:
        criteria, relations = found.criteria, found.relations.frame
        failures = np.concatenate([[0], relations["failures"]])
        return cls(criteria, criteria.outcomes(blocks), relations["pairs"][0], failures)

    def failing(self, node: int, among: np.ndarray | None = None) -> np.ndarray:
        """The sources that fail under a relation. `among` is a mask over all sources."""
        sources = self._sources[self._starts[node] : self._starts[node + 1]]
        return sources if among is None else sources[among[sources]]

    def types(self, node: int, among: np.ndarray | None = None) -> np.ndarray:
        """A relation's distinct fault types."""
        types = self._types[self._starts[node] : self._starts[node + 1]]
        return distinct(types if among is None else types[among[self.failing(node)]])

    def components(self, node: int) -> list[int] | None:
        """The nodes of a composite's single relations. None unless all of them were tested."""
        path = sorted(set(self.tree.paths[node]))
        nodes = [self.tree.node_of.get((step,), self.tree.size) for step in path]
        return nodes if self.tree.depths[node] > 1 and max(nodes) < self.tree.size else None

    def set_name(self, node: int) -> str:
        """The same for every ordering of a composite."""
        return "+".join(self.tree.relations[step] for step in sorted(self.tree.paths[node]))
