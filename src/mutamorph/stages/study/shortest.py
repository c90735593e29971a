"""For each failure, the shortest part of its composite that still fails on the same source."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.tree import Tree
from mutamorph.tables import ResultTable, growing_table


def shorten(
    criteria: Criteria, outcomes: Iterable[Outcomes], spill: Path | None = None
) -> tuple[ResultTable, dict[str, np.ndarray]]:
    """A row for each row of the failures, and two counts for each relation.

    `minimal` are its failures that need every step; `explained` are all that shorten to it.
    """
    tree = criteria.tree
    names, levels = pa.array(tree.names), _parts_by_strength(tree)
    minimal, explained = np.zeros((2, tree.size), np.int64)
    with growing_table(spill) as (append, table):
        for block in outcomes:
            # Nodes are numbered shortest first, so the lowest failing one wins.
            best = np.where(
                block.failed.T, np.arange(tree.size, dtype=np.int32)[:, None], tree.size
            )
            best = np.ascontiguousarray(best)
            for nodes, parts in levels:
                for part in parts.T:
                    best[nodes] = np.minimum(best[nodes], best[part])
            rows, nodes = np.nonzero(block.failed)
            shortest = best[nodes, rows]
            minimal += np.bincount(nodes[shortest == nodes], minlength=tree.size)
            explained += np.bincount(shortest, minlength=tree.size)
            answers = block.predictions[rows, nodes], block.predictions[rows, shortest]
            append(
                {
                    "source": block.sources[rows].astype(np.int64),
                    "relation": names.take(nodes),
                    "shortest": names.take(shortest),
                    "shortest_strength": tree.depths[shortest].astype(np.int64),
                    "same_prediction": ~criteria.task.disagree(*answers),
                }
            )
    return table(), {"minimal": minimal[1:], "explained": explained[1:]}


def _parts_by_strength(tree: Tree) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each strength its nodes, and a row of parts for each, padded with the source."""
    levels = []
    for depth in np.unique(tree.depths[1 : tree.size]):
        nodes = np.flatnonzero(tree.depths[: tree.size] == depth)
        parts = [_parts(tree, node) for node in nodes.tolist()]
        width = max(map(len, parts))
        levels.append((nodes, np.array([own + [0] * (width - len(own)) for own in parts], int)))
    return levels


def _parts(tree: Tree, node: int) -> list[int]:
    """Tested composites that keep some of the steps, in order: enough to lead to all the others."""
    path = tree.paths[node]
    nearest = [tree.node_of.get(part, tree.size) for part in combinations(path, len(path) - 1)]
    if max(nearest) < tree.size:
        return nearest
    if 2 ** len(path) > node:
        return [other for other in range(1, node) if _is_part(tree.paths[other], path)]
    every = {part for length in range(1, len(path)) for part in combinations(path, length)}
    return [other for part in every if (other := tree.node_of.get(part, tree.size)) < tree.size]


def _is_part(part: tuple[int, ...], path: tuple[int, ...]) -> bool:
    remaining = iter(path)
    return all(step in remaining for step in part)
