"""From stored measurements to verdicts on each pair. Importing this loads no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mutamorph.config.relations import Relation, RelationsConfig
from mutamorph.errors import MutamorphError
from mutamorph.failures.shards import read_grids
from mutamorph.files import StrPath
from mutamorph.relations.tree import Tree
from mutamorph.subjects.classes import output_indices
from mutamorph.subjects.tasks import Task, task_from_notes


class Shard(NamedTuple):
    manifest: StrPath
    predictions: StrPath
    scores: StrPath | None = None


def shards_of(files: Any) -> list[Shard]:
    """From three parallel lists of files: `manifests`, `predictions` and `scores`, maybe empty."""
    scores = list(files["scores"]) or [None] * len(files["manifests"])
    return list(map(Shard, files["manifests"], files["predictions"], scores))


@dataclass(frozen=True)
class Outcomes:
    """Grids with a row a source and a column a node. Column 0, the source, is never valid."""

    sources: np.ndarray
    predictions: np.ndarray
    valid: np.ndarray
    failed: np.ndarray


class Criteria:
    """What makes a pair a failure."""

    def __init__(
        self,
        task: Task,
        relations: RelationsConfig,
        classes: list[str] | None,
        threshold: float | None = None,
    ) -> None:
        self.task, self.classes, self.threshold = task, classes, threshold
        self.tree = Tree(relations)
        self._expecting = {i: r for i, r in enumerate(relations.use or []) if r.expect}
        for relation in self._expecting.values():
            assert relation.expect
            if bool(relation.expect.swap) == (task.name == "regression"):
                key = "`scale` or `offset`" if task.name == "regression" else "`swap`"
                raise MutamorphError(
                    f"relations: for {task.name}, {relation.name} can expect {key}."
                )

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> Self:
        """Those that judged `sources.parquet`."""
        relations = RelationsConfig(**notes["relations"])
        return cls(task_from_notes(notes), relations, notes["classes"], notes["threshold"])

    def expected(self, predictions: np.ndarray, node: int) -> np.ndarray:
        """What the follow-ups under `node` should get, given their sources' predictions."""
        for step in self.tree.paths[node]:
            if step in self._expecting:
                predictions = self._changed(predictions, self._expecting[step])
        return predictions

    def is_valid(self, scores: np.ndarray) -> np.ndarray:
        return scores <= (np.inf if self.threshold is None else self.threshold)

    def judge(self, sources: np.ndarray, grid: np.ndarray, scores: np.ndarray | None) -> Outcomes:
        valid = np.ones(grid.shape[:2], bool) if scores is None else self.is_valid(scores)
        valid[:, 0] = False
        expected = grid[:, :1]
        if self._expecting:
            expected = np.stack([self.expected(grid[:, 0], n) for n in range(self.tree.size)], 1)
        return Outcomes(sources, grid, valid, valid & self.task.disagree(expected, grid))

    def outcomes(self, shards: Sequence[Shard]) -> Iterator[Outcomes]:
        """A block of sources at a time, in order."""
        for shard in shards:
            scores = read_grids(shard.manifest, shard.scores) if shard.scores else None
            for sources, grid in read_grids(shard.manifest, shard.predictions):
                yield self.judge(sources, grid, next(scores)[1] if scores else None)

    def _changed(self, predictions: np.ndarray, relation: Relation) -> np.ndarray:
        expect = relation.expect
        assert expect
        if self.classes is None:
            if {np.size(expect.scale), np.size(expect.offset)} - {1, predictions.shape[-1]}:
                raise MutamorphError(
                    f"relations: {relation.name} must expect one number, or one for each of the "
                    f"model's {predictions.shape[-1]} outputs."
                )
            scale, offset = (
                np.asarray(value, np.float32) for value in (expect.scale, expect.offset)
            )
            return predictions * scale + offset
        order = np.arange(len(self.classes))
        pairs = output_indices([str(name) for pair in expect.swap for name in pair], self.classes)
        order[pairs] = pairs.reshape(-1, 2)[:, ::-1].ravel()
        return order[predictions] if predictions.ndim == 1 else predictions[:, order]
