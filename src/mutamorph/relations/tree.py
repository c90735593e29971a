"""The composites as a prefix tree. Importing this loads no torch."""

from functools import cached_property

import numpy as np

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.relations.kinds import family_of
from mutamorph.relations.settings import RelationsConfig

NO_CHILD = -1


class Tree:
    """Node 0 is the source. Nodes 1 to `size - 1` are the composites under test, shortest first.

    Later nodes are prefixes that only lead to one of those.
    """

    def __init__(self, config: RelationsConfig) -> None:
        self.relations = config.names
        singles = range(len(self.relations))
        if config.composites is None:
            tested = _orderings(list(map(family_of, self.relations)), config.strength)
        else:
            paths = {tuple(map(self.relations.index, c.split("+"))) for c in config.composites}
            tested = sorted(paths, key=lambda path: (len(path), path))
        prefixes = [path[:length] for path in tested for length in range(1, len(path))]
        self.size = 1 + len(tested)
        self.paths: list[tuple[int, ...]] = list(dict.fromkeys([(), *tested, *prefixes]))
        self.node_of = {path: node for node, path in enumerate(self.paths)}
        self.depths = np.array([len(path) for path in self.paths])
        self.parents = np.array([self.node_of[path[:-1]] for path in self.paths])
        self.children = np.full((len(self.paths), len(singles)), NO_CHILD)
        self.children[self.parents[1:], [path[-1] for path in self.paths[1:]]] = range(
            1, len(self.paths)
        )

    @cached_property
    def names(self) -> list[str]:
        """Of the source (`""`) and of each composite under test, in order of application."""
        return ["+".join(self.relations[step] for step in path) for path in self.paths[: self.size]]

    def node(self, name: str) -> int:
        steps = name.split("+") if name else []
        path = tuple(self.relations.index(s) if s in self.relations else -1 for s in steps)
        if self.node_of.get(path, self.size) >= self.size:
            raise MutamorphError(
                f"'{name}' is not among the relations. {suggest(name, self.names[1:])}"
            )
        return self.node_of[path]

    def with_ancestors(self, wanted: np.ndarray) -> np.ndarray:
        """From a mask over sources and tested nodes to one over all the nodes to be built."""
        needed = np.zeros((len(wanted), len(self.paths)), bool)
        needed[:, : self.size] = wanted
        for depth in range(self.depths.max(), 0, -1):
            nodes = np.flatnonzero(self.depths == depth)
            sources, found = np.nonzero(needed[:, nodes])
            needed[sources, self.parents[nodes[found]]] = True
        return needed


def _orderings(families: list[str], strength: int) -> list[tuple[int, ...]]:
    """Of 1 to `strength` relations, of which no two share a family."""
    every: list[tuple[int, ...]] = []
    longest: list[tuple[int, ...]] = [()]
    for _ in range(min(strength, len(families))):
        longest = [
            (*path, step)
            for path in longest
            for used in [{families[earlier] for earlier in path}]
            for step, family in enumerate(families)
            if family not in used
        ]
        every += longest
    return every
