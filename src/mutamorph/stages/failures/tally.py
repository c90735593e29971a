"""Counts outcomes by source and by relation, a block at a time, and describes each failure."""

from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.class_names import short_name
from mutamorph.core.distinct import distinct
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.relations.grids import CONFIDENCE_STEPS
from mutamorph.relations.settings import MOST_COMPOSITES
from mutamorph.stages.failures.corruptions import accuracy_by_severity, mean_corruption_error
from mutamorph.stages.failures.result import CONFIDENT, EFFECTS, optional_nodes
from mutamorph.tables import ResultTable

_NODE_BITS = MOST_COMPOSITES.bit_length()
_COUNTS = ("valid", "changed", "tested", "failures", "confident")


class Tally:
    def __init__(self, criteria: Criteria, names: np.ndarray, labels: np.ndarray | None) -> None:
        self.criteria, self.task, self.tree = criteria, criteria.task, criteria.tree
        self.labels, self.source_names = labels, pa.array(names, pa.string())
        self.class_names = criteria.classes and [short_name(name) for name in criteria.classes]
        self.is_optional = optional_nodes(criteria)
        self.by_node = {count: np.zeros(self.tree.size, np.int64) for count in _COUNTS}
        self.by_source = {count: np.zeros(len(names), np.int64) for count in _COUNTS}
        self._relation_names = pa.array(self.tree.names)
        self._right, self._labelled = np.zeros(self.tree.size, np.int64), 0
        self._confidence = np.full(len(names), np.nan, np.float32)
        self._types = [np.zeros(0, np.int64)]
        use = criteria.relations.use or []
        self._singles = {
            n: use[p[0]] for n, p in enumerate(self.tree.paths[: self.tree.size]) if len(p) == 1
        }
        ladders = dict.fromkeys(one.family for one in self._singles.values() if one.in_ladder)
        self._breaks = {family: np.zeros(len(names), np.int16) for family in ladders}

    def add(self, outcomes: Outcomes) -> dict[str, Any]:
        """Counts a block, and returns the columns of its failures."""
        sources, (rows, nodes) = outcomes.sources, np.nonzero(outcomes.failed)
        for count in _COUNTS[:3]:
            grid = getattr(outcomes, count)
            self.by_node[count] += grid.sum(0, np.int32)
            self.by_source[count][sources] = grid.sum(1, np.int32)
        sure = self._confidences(outcomes, rows, nodes)
        for count, kept in (("failures", slice(None)), ("confident", np.fmax(*sure) >= CONFIDENT)):
            self.by_node[count] += np.bincount(nodes[kept], minlength=self.tree.size)
            self.by_source[count][sources] = np.bincount(rows[kept], minlength=len(sources))
        for node, relation in reversed(self._singles.items()):
            if relation.in_ladder:
                self._breaks[relation.family][sources[outcomes.failed[:, node]]] = relation.level
        answers = self._answers(outcomes, rows, nodes)
        self._types.append(distinct(answers["fault_type"] << _NODE_BITS | nodes))
        if sum(map(len, self._types[1:])) > len(self._types[0]):
            self._types = [distinct(np.concatenate(self._types))]
        return {
            "source": sources[rows],
            "relation": self._relation_names.take(nodes),
            **dict(islice(answers.items(), 3)),
            "name": self.source_names.take(sources[rows]),
            **answers,
            "source_confidence": _nullable(sure[0]),
            "followup_confidence": _nullable(sure[1]),
            "effect": self._effects(outcomes, rows, nodes),
            **self._outputs(outcomes, rows, nodes),
        }

    def sources(self) -> dict[str, Any]:
        breaks = {f"breaks_{name}": pa.array(at, mask=at == 0) for name, at in self._breaks.items()}
        return {**self.by_source, "confidence": _nullable(self._confidence), **breaks}

    def relations(self) -> ResultTable:
        types, size = distinct(np.concatenate(self._types)), self.tree.size
        singles = [self._singles.get(node) for node in range(size)]
        columns = {
            "relation": self._relation_names,
            "strength": self.tree.depths[:size],
            "family": pa.array([one and one.family for one in singles], pa.string()),
            "level": pa.array([one and one.level for one in singles], pa.int64()),
            "pairs": np.full(size, len(self.source_names)),
            **self.by_node,
            "failure_rate": self.by_node["failures"] / len(self.source_names),
            "fault_types": np.bincount(types % 2**_NODE_BITS, minlength=size),
            **self._quality(),
        }
        notes: dict[str, Any] = {"fault_types": len(distinct(types >> _NODE_BITS))}
        rows, config = pa.table(columns).slice(1), self.criteria.relations
        if config.imagenet_crop and not self.task.is_spatial:
            accuracies = accuracy_by_severity(rows.to_pandas().set_index("relation"), config)
            notes["mce"] = mean_corruption_error(accuracies)
        return ResultTable(rows, notes)

    def _confidences(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """A row for the failures' sources and one for their follow-ups."""
        sure = np.full((2, len(rows)), np.nan, np.float32)
        if outcomes.confidence is not None:
            sure[:] = [outcomes.confidence[rows, at] / CONFIDENCE_STEPS for at in (0, nodes)]
            self._confidence[outcomes.sources] = outcomes.confidence[:, 0] / CONFIDENCE_STEPS
        return sure

    def _answers(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> dict[str, Any]:
        """Both predictions and `fault_type`, and then what else tells of them."""
        before, after = outcomes.predictions[rows, 0], outcomes.predictions[rows, nodes]
        sides = {"source": self.task.as_column(before), "followup": self.task.as_column(after)}
        named = {side: self.task.as_names(sides[side], self.class_names) for side in sides}
        return {
            **{f"{side}_prediction": column for side, column in sides.items()},
            "fault_type": self.task.fault_types(before, after),
            **{f"{side}_class": column for side, column in named.items() if column is not None},
        }

    def _quality(self) -> dict[str, Any]:
        is_scored = self.criteria.keeps_label & bool(self._labelled and self.task.has_classes)
        return {"accuracy": pa.array(self._right / max(1, self._labelled), mask=~is_scored)}

    def _effects(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> pa.Array:
        """Also counts the right answers under each relation."""
        if self.labels is None:
            return pa.nulls(len(rows), pa.string())
        labels, found = self.labels[outcomes.sources], outcomes.predictions
        known = self.task.is_labelled(labels)
        truth = np.broadcast_to(self.criteria.expected_grid(labels), found.shape)
        is_wrong = self.task.disagree(truth, found)
        self._right += (~is_wrong[known]).sum(0, np.int32)
        self._labelled += int(known.sum())
        before, after = (self.task.errors(found[rows, at], truth[rows, at]) for at in (0, nodes))
        # Two outputs of a regressor can both be near the label, and still too far apart.
        effects = np.where(is_wrong[rows, 0] & is_wrong[rows, nodes], 2, after < before)
        is_known = known[rows] & self.criteria.keeps_label[nodes]
        return pa.array(EFFECTS).take(pa.array(effects, mask=~is_known))

    def _outputs(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> dict[str, Any]:
        """Under a direction, the probability or value that moved the wrong way."""
        if outcomes.watched is None:
            return {}
        values = np.full((2, len(rows)), np.nan)
        for node in self.criteria.directions:
            own, column = nodes == node, self.criteria.watched_column(node)
            values[:, own] = outcomes.watched[rows[own]][:, [0, node], column].T
        return {"source_output": _nullable(values[0]), "followup_output": _nullable(values[1])}


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, from_pandas=True)
