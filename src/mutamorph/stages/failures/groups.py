"""Failures under a change of one column, by the value that the source had there."""

import numpy as np
import pyarrow as pa

from mutamorph.core.dataset import Column, Dataset
from mutamorph.core.intervals import proportion
from mutamorph.data.frames import category_name, column_index
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.kinds import ColumnChange
from mutamorph.tables import ResultTable

_MOST_NUMBERS, _RANGES = 12, 5
SCHEMA = pa.schema(
    dict.fromkeys(("relation", "column", "group"), pa.string())
    | dict.fromkeys(("tested", "failures"), pa.int64())
    | dict.fromkeys(("rate", "low", "high"), pa.float64())
)


class Groups:
    def __init__(self, criteria: Criteria, data: Dataset) -> None:
        use, self._tree = criteria.relations.use or [], criteria.tree
        indices = {
            node: column_index(data.columns, relation.column)
            for node, path in enumerate(self._tree.paths[: self._tree.size])
            if len(path) == 1 and isinstance(relation := use[path[0]], ColumnChange)
        }
        grouped = {i: _grouped(data.columns[i], data.items[:, i]) for i in set(indices.values())}
        self._nodes = {node: (data.columns[i].name, *grouped[i]) for node, i in indices.items()}
        self._counts = {n: np.zeros((2, len(grouped[i][0])), np.int64) for n, i in indices.items()}

    def add(self, outcomes: Outcomes) -> None:
        grids = (outcomes.tested, outcomes.failed) if self._nodes else ()
        for node, (_, names, members) in self._nodes.items():
            for counts, grid in zip(self._counts[node], grids, strict=True):
                counts += np.bincount(members[outcomes.sources[grid[:, node]]], None, len(names))

    def table(self) -> ResultTable:
        rows = [
            (self._tree.names[node], column, name, tested, failures, *vars(rate).values())
            for node, (column, names, _) in self._nodes.items()
            for name, tested, failures in zip(names, *self._counts[node].tolist(), strict=True)
            if tested and (rate := proportion(failures, tested))
        ]
        named = [dict(zip(SCHEMA.names, row, strict=True)) for row in rows]
        return ResultTable(pa.Table.from_pylist(named, SCHEMA))


def _grouped(column: Column, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The groups' names, and each source's group."""
    distinct, members = np.unique(values, return_inverse=True)
    if column.categories is not None:
        return [category_name(column, code) or "(empty)" for code in distinct], members
    if len(distinct) <= _MOST_NUMBERS:
        return ["(empty)" if np.isnan(one) else f"{one:.10g}" for one in distinct], members
    edges = np.nanquantile(values, np.linspace(0, 1, _RANGES + 1)[1:-1], method="lower")
    ranges = np.where(np.isnan(distinct), _RANGES, np.searchsorted(edges, distinct))
    _, firsts, ranges = np.unique(ranges, return_index=True, return_inverse=True)
    ends = zip(distinct[firsts], distinct[np.append(firsts[1:], 0) - 1], strict=True)
    return ["(empty)" if np.isnan(a) else f"{a:.6g} to {b:.6g}" for a, b in ends], ranges[members]
