"""Predictions from a results table, in words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.failures.outcomes import Criteria

_MOST_CHANGES = 8


class Answers:
    def __init__(self, notes: dict[str, Any]) -> None:
        """`notes` are those of `sources.parquet`."""
        self.criteria = Criteria.from_notes(notes)
        self.task, self.classes = self.criteria.task, notes["class_names"]
        self._expects = any(relation["expect"] for relation in notes["relations"]["use"])

    def describe(self, value: Any) -> str:
        """Empty for a missing label."""
        is_missing = np.ndim(value) == 0 and pd.isna(value)
        return "" if is_missing else self.task.describe(value, self.classes)

    def expected(self, prediction: Any, relation: str) -> Any:
        """What the follow-up should get, in the table's form."""
        if not self._expects:
            return prediction
        node = self.criteria.tree.node(relation)
        if self.task.name == "multilabel":
            present = np.isin(np.arange(len(self.classes)), prediction)
            return np.flatnonzero(self.criteria.expected(present[None], node))
        value = np.atleast_1d(prediction) if self.classes is None else np.array(prediction)
        return self.criteria.expected(value[None], node)[0]

    def commonest_changes(self, failures: pd.DataFrame) -> list[tuple[str, int]]:
        """Nothing for regression, whose changes seldom repeat."""
        changes: Counter[str] = Counter()
        rows = failures[["relation", "source_prediction", "followup_prediction"]]
        for relation, before, after in rows.itertuples(index=False) if self.classes else ():
            wanted = self.expected(before, relation)
            if self.task.name == "multilabel":
                changes.update(f"loses {self.classes[i]}" for i in set(wanted) - set(after))
                changes.update(f"gains {self.classes[i]}" for i in set(after) - set(wanted))
            else:
                changes[f"{self.describe(wanted)} → {self.describe(after)}"] += 1
        return changes.most_common(_MOST_CHANGES)
