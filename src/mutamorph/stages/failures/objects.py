"""The tally for boxes and masks: what happened to which object, and mAP or mIoU by level."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.dataset import objects
from mutamorph.core.intervals import proportion
from mutamorph.core.spatial.changes import KINDS, NONE, Change, size_of
from mutamorph.core.tasks.spatial import SpatialTask, name_of
from mutamorph.relations.criteria import Criteria, Outcomes
from mutamorph.stages.failures.groups import SCHEMA as GROUPS
from mutamorph.stages.failures.result import EFFECTS
from mutamorph.stages.failures.tally import Tally
from mutamorph.tables import ResultTable

KIND_COLUMNS = [kind.replace(" ", "_") for kind in KINDS]
_CHANGE = pa.struct(
    dict.fromkeys(("kind", "source_class", "followup_class", "size"), pa.string())
    | dict.fromkeys(("source_score", "followup_score"), pa.float32())
    | dict.fromkeys(("source_box", "followup_box"), pa.list_(pa.float32()))
)
_GROUPS = pa.schema([*GROUPS, *((name, pa.int64()) for name in ("images", *KIND_COLUMNS))])
_CLASS_BITS = 16


class ObjectTally(Tally):
    task: SpatialTask

    def __init__(self, criteria: Criteria, names: np.ndarray, labels: np.ndarray | None) -> None:
        super().__init__(criteria, names, labels)
        self._metrics = {node: self.task.new_metric() for node in (0, *self._singles)}
        self._groups: dict[tuple[int, str, str], Counter[str]] = defaultdict(Counter)
        self._kinds = np.zeros((len(KINDS), self.tree.size), np.int64)

    def add(self, outcomes: Outcomes) -> dict[str, Any]:
        assert outcomes.differences is not None
        for row in outcomes.differences:
            self._count_objects(row)
        return super().add(outcomes)

    def groups(self) -> ResultTable:
        """By class and by size: for each relation alone, and with `relation` empty for all."""
        rows = []
        for (node, column, group), own in sorted(self._groups.items()):
            tested, failures = own["tested"], sum(own[kind] for kind in KINDS)
            # An image's objects fail together, so they count as Kish's effective number.
            trials = tested**2 / own["squares"]
            rate = proportion(failures / tested * trials, trials)
            counts = (own[key] for key in ("images", *KINDS))
            cells = self.tree.names[node], column, group, tested, failures, *vars(rate).values()
            rows.append(dict(zip(_GROUPS.names, (*cells, *counts), strict=True)))
        return ResultTable(pa.Table.from_pylist(rows, _GROUPS))

    def _count_objects(self, differences: np.ndarray) -> None:
        """Of one source. Node 0 stands for all of its follow-ups."""
        counts: Counter[tuple[int, str, str, str]] = Counter()
        for node, difference in enumerate(differences):
            if difference is None:
                continue
            found: list[Any] = [(*one, "tested") for one in difference.checked]
            found += [(one.label, one.area, one.kind) for one in difference.changes]
            for label, area, what in found:
                for own in (0, node) if node in self._singles else (0,):
                    counts[own, "class", name_of(label, self.class_names), what] += 1
                    counts[own, "size", size_of(area), what] += 1
            for kind in {one.kind for one in difference.changes}:
                self._kinds[KINDS.index(kind), node] += 1
        for (node, column, group, what), count in counts.items():
            more = {"images": 1, "squares": count**2} if what == "tested" else {}
            self._groups[node, column, group].update({what: count, **more})

    def _confidences(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        gravest = [own[0] for own in _changes(outcomes, rows, nodes)]
        scores = [(one.source_score, one.followup_score) for one in gravest]
        return np.array(scores, np.float32).reshape(-1, 2).T

    def _answers(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> dict[str, Any]:
        changes = _changes(outcomes, rows, nodes)
        listed = [list(map(self._described, own)) for own in changes]
        types = [
            (KINDS.index(one.kind) << _CLASS_BITS | one.source_class + 1) << _CLASS_BITS
            | one.followup_class + 1
            for one, *_ in changes
        ]
        sides = {
            f"{side}_prediction": self.task.brief(outcomes.predictions[rows, at])
            for side, at in (("source", 0), ("followup", nodes))
        }
        return {
            **{name: self.task.as_column(values) for name, values in sides.items()},
            "fault_type": np.array(types, np.int64),
            **{
                key: pa.array([own[0][key] for own in listed], pa.string())
                for key in ("source_class", "followup_class", "kind")
            },
            "changes": pa.array(listed, pa.list_(_CHANGE), from_pandas=True),
        }

    def _described(self, change: Change) -> dict[str, Any]:
        own: dict[str, Any] = change._asdict() | {"size": size_of(change.area)}
        for key in ("source_class", "followup_class"):
            own[key] = None if own[key] == NONE else name_of(own[key], self.class_names)
        return own

    def _effects(self, outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> pa.Array:
        """Whether the answer moved from the labels or towards them. It also feeds the metrics."""
        errors = np.full(outcomes.failed.shape, np.nan)
        for row, source in enumerate(outcomes.sources if self.labels is not None else ()):
            if self.labels is None or (label := self.labels[source]) is None:
                continue
            truth, failed = objects([self.task.loaded(label)]), outcomes.failed[row]
            for node in {*self._metrics, *np.flatnonzero(failed).tolist()}:
                pair = outcomes.predictions[row, node], self.criteria.expected(truth, node)[0]
                if node in self._metrics:
                    self._metrics[node].add(*pair)
                if failed[node] or node == 0:
                    errors[row, node] = self.task.error(*pair)
        before, after = errors[rows, 0], errors[rows, nodes]
        effects = np.where(after == before, 2, after < before)
        return pa.array(EFFECTS).take(pa.array(effects, mask=np.isnan(after)))

    def _quality(self) -> dict[str, Any]:
        values = [self._metrics[n].value() if n in self._metrics else None for n in self._nodes]
        kept = [None if own is None or not values[0] else own / values[0] for own in values]
        return {
            "accuracy": pa.array(values, pa.float64()),
            "kept": pa.array(kept, pa.float64()),
            **dict(zip(KIND_COLUMNS, self._kinds, strict=True)),
        }

    @property
    def _nodes(self) -> range:
        return range(self.tree.size)


def _changes(outcomes: Outcomes, rows: np.ndarray, nodes: np.ndarray) -> list[list[Change]]:
    assert outcomes.differences is not None
    return [difference.changes for difference in outcomes.differences[rows, nodes]]
