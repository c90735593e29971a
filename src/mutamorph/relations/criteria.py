"""What makes a pair a failure. Importing this loads no torch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import task_from_notes
from mutamorph.relations.grids import Block
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.tree import Tree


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
        self._expecting = {i: r for i, r in enumerate(relations.use or []) if r.expect}

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> Self:
        """Those that judged `sources.parquet`."""
        relations = RelationsConfig(**notes["relations"])
        return cls(task_from_notes(notes), relations, notes["classes"], notes["threshold"])

    def expected(self, predictions: np.ndarray, node: int) -> np.ndarray:
        """What the follow-ups under `node` should get, given their sources' predictions."""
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
    ) -> Outcomes:
        """A follow-up that equals its source tests nothing, and so neither passes nor fails."""
        valid = np.ones(grid.shape[:2], bool)
        if scores is not None:
            valid = scores <= (np.inf if self.threshold is None else self.threshold)
        valid[:, 0] = False
        changed = np.ones_like(valid) if changed is None else changed
        failed = valid & changed & self.task.disagree(self.expected_grid(grid[:, 0]), grid)
        return Outcomes(sources, grid, valid, changed, failed)

    def outcomes(self, blocks: Iterable[Block]) -> Iterator[Outcomes]:
        for block in blocks:
            grids = block.grids()
            found = self.judge(
                block.sources, grids["prediction"], grids.get("score"), block.same_as != 0
            )
            yield replace(found, confidence=grids.get("confidence"))
