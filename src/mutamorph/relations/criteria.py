"""What makes a pair a failure. Importing this loads no torch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.expectation import Direction
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.core.tasks.table import task_from_notes
from mutamorph.relations.grids import Block
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.tree import Tree

_ROUNDING = {4: 2e-6, 8: 1e-12}
"""By bytes a number: the share of an output by which the order of a sum may move it."""


@dataclass(frozen=True)
class Outcomes:
    """Grids with a row a source and a column a node. Column 0, the source, is never valid."""

    sources: np.ndarray
    predictions: np.ndarray
    valid: np.ndarray
    changed: np.ndarray
    failed: np.ndarray
    confidence: np.ndarray | None = None
    """In steps of 1 / `CONFIDENCE_STEPS`."""
    watched: np.ndarray | None = None
    """With a last axis for the outputs that directions name."""
    differences: np.ndarray | None = None
    """For a spatial task, the `Difference` of each tested pair."""

    @property
    def tested(self) -> np.ndarray:
        return self.valid & self.changed


class Criteria:
    def __init__(
        self,
        task: Task,
        relations: RelationsConfig,
        classes: list[str] | None,
        threshold: float | None = None,
    ) -> None:
        self.task, self.classes, self.threshold = task, classes, threshold
        self.relations, self.tree = relations, Tree(relations)
        use = relations.use or []
        self._expecting = {i: r for i, r in enumerate(use) if r.expect and not r.direction}
        self.directions: dict[int, Direction] = {}
        """What each node with a direction expects. The slacks of its steps add up."""
        self.keeps_label = np.ones(self.tree.size, bool)
        """Whether a node's right answer follows from its source's."""
        self.expects_nothing = ~self.keeps_label
        """Such as a rise followed by a fall. These composites are not tested."""
        for node, path in enumerate(self.tree.paths[: self.tree.size] if relations.watched else ()):
            if own := [direction for step in path if (direction := use[step].direction)]:
                self.keeps_label[node] = False
                if len({one[:2] for one in own}) > 1 or self._expecting.keys() & set(path):
                    self.expects_nothing[node] = True
                else:
                    self.directions[node] = own[0]._replace(by=sum(one.by for one in own))

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> Self:
        """Those that judged `sources.parquet`."""
        relations = RelationsConfig(**notes["relations"])
        return cls(task_from_notes(notes), relations, notes["classes"], notes["threshold"])

    def expected(self, predictions: np.ndarray, node: int) -> np.ndarray:
        """What the follow-ups under `node` should get, given their sources' predictions.

        It says nothing of a direction: see `keeps_label`.
        """
        for step in self.tree.paths[node]:
            if (relation := self._expecting.get(step)) and relation.expect:
                try:
                    predictions = self.task.expected(predictions, relation.expect, self.classes)
                except MutamorphError as error:
                    cause = str(error).rstrip(".")
                    raise MutamorphError(f"relations: {relation.name}: {cause}.") from None
        return predictions

    def expected_grid(self, values: np.ndarray) -> np.ndarray:
        """`expected` for every node. It has one column if no relation changes the output."""
        if not self._expecting:
            return values[:, None]
        return np.stack([self.expected(values, node) for node in range(self.tree.size)], 1)

    def judge(
        self,
        sources: np.ndarray,
        grid: np.ndarray,
        scores: np.ndarray | None,
        changed: np.ndarray | None = None,
        watched: np.ndarray | None = None,
    ) -> Outcomes:
        """A follow-up that equals its source tests nothing, and so neither passes nor fails."""
        valid = np.ones(grid.shape[:2], bool)
        if scores is not None:
            valid = scores <= (np.inf if self.threshold is None else self.threshold)
        valid[:, 0] = False
        changed = np.ones_like(valid) if changed is None else changed
        if isinstance(self.task, SpatialTask):
            return self._by_objects(self.task, Outcomes(sources, grid, valid, changed, valid))
        wrong = self.task.disagree(self.expected_grid(grid[:, 0]), grid)
        if not self.keeps_label.all():
            assert watched is not None
            changed = changed & ~self.expects_nothing
            for node in self.directions:
                wrong[:, node] = self._moves_the_wrong_way(node, watched, wrong[:, node])
        return Outcomes(sources, grid, valid, changed, valid & changed & wrong, watched=watched)

    def _by_objects(self, task: SpatialTask, unjudged: Outcomes) -> Outcomes:
        """A pair with no object to check tests nothing. It would only dilute the failure rate."""
        grid, tested = unjudged.predictions, unjudged.tested
        expected = np.broadcast_to(self.expected_grid(grid[:, 0]), grid.shape)
        differences, changed = np.full(grid.shape, None), unjudged.changed.copy()
        differences[tested] = found = task.differences(expected[tested], grid[tested])
        failed = np.zeros_like(tested)
        failed[tested] = [bool(one.changes) for one in found]
        changed[tested] = [bool(one.checked) for one in found]
        return replace(unjudged, changed=changed, failed=failed, differences=differences)

    def watched_column(self, node: int) -> int:
        return list(map(repr, self.relations.watched)).index(repr(self.directions[node].watched))

    def _moves_the_wrong_way(
        self, node: int, watched: np.ndarray, differs: np.ndarray
    ) -> np.ndarray:
        _, sign, by = self.directions[node]
        before, after = watched[:, [0, node], self.watched_column(node)].astype(np.float64).T
        moves = sign * (before - after) > by + _ROUNDING[watched.itemsize] * np.abs(before)
        # A step without a direction promises only the prediction, and may move the output.
        use = self.relations.use or []
        is_pure = all(use[step].direction for step in self.tree.paths[node])
        return moves if is_pure else moves & differs

    def outcomes(self, blocks: Iterable[Block]) -> Iterator[Outcomes]:
        for block in blocks:
            grids = block.grids()
            changed, watched = block.same_as != 0, grids.get("watched")
            found = self.judge(
                block.sources, grids["prediction"], grids.get("score"), changed, watched
            )
            yield replace(found, confidence=grids.get("confidence"))
