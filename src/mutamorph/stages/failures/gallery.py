"""Rebuilds a sample of failing pairs for the report, which reads tables only."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mutamorph.core.seeding import derive_seed
from mutamorph.core.words import clip
from mutamorph.data.batches import each_input
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.followups import Followups
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.failures.selection import candidates, spread
from mutamorph.tables import ResultTable

MOST_PAIRS = 200
_WORST_RELATIONS, _MOST_EXAMPLES, _MOST_CHANGES = 5, 24, 8
_MOST_LETTERS, _MOST_NAME = 300, 120
_WORDS = ("relation", "name", "label", "source_answer", "followup_answer", "expected")
_CHANGE = pa.struct(dict.fromkeys(("column", "before", "after"), pa.string()))
_SCHEMA = pa.schema(
    {"source": pa.int64(), "failed": pa.bool_(), "classes": pa.list_(pa.string())}
    | dict.fromkeys(_WORDS, pa.string())
    | {"source_image": pa.binary(), "followup_image": pa.binary(), "changes": pa.list_(_CHANGE)}
)


def draw_gallery(
    followups: Followups, found: Failures, failures: ResultTable, seed: int
) -> ResultTable:
    """A row for each of some `failures`, and with `failed` false an example of each relation."""
    relations, names = found.relations.frame, found.sources.frame["name"]
    singles = relations[relations["strength"] == 1]
    featured = [*singles["relation"], *relations.nlargest(_WORST_RELATIONS, "failures")["relation"]]
    drawn = candidates(failures, relations, featured, MOST_PAIRS, derive_seed(seed, "gallery"))
    groups, _ = found.groups()
    chosen = spread(*drawn, groups, MOST_PAIRS)
    rows = [_failure(pair, found, groups) for pair in chosen.itertuples()]
    example = rows[0]["source"] if rows else 0
    shown = (singles if len(singles) else relations)["relation"].head(_MOST_EXAMPLES)
    rows += [{"source": example, "relation": name, "failed": False} for name in shown]
    for row, cells in zip(rows, _displayed(followups, pd.DataFrame(rows)), strict=True):
        row |= {"name": clip(names[row["source"]], _MOST_NAME), **cells}
    notes = {"changes": _commonest_changes(drawn[0], found)}
    return ResultTable(pa.Table.from_pylist(rows, _SCHEMA), notes)


def _displayed(followups: Followups, pairs: pd.DataFrame) -> list[dict[str, Any]]:
    """The source and the follow-up of each row. Images shrink as they arrive."""
    data = followups.dataset
    modality = MODALITIES[data.modality]
    sources = np.tile(pairs["source"].to_numpy(np.int64), 2)
    nodes = np.array([0] * len(pairs) + list(map(followups.tree.node, pairs["relation"])))
    built = {at: modality.preview(one) for at, one in each_input(followups.pairs(sources, nodes))}
    return [modality.display(data, built[at], built[at + len(pairs)]) for at in range(len(pairs))]


def _failure(pair: Any, found: Failures, groups: pd.Series) -> dict[str, Any]:
    before = found.describe(pair.source_prediction)
    expected = found.describe(_expected(pair, found))
    words = {
        "label": found.describe(found.sources.frame["label"][pair.source]),
        "source_answer": before,
        "followup_answer": found.describe(pair.followup_prediction),
        "expected": "" if expected == before else expected,
    }
    return {
        "source": pair.source,
        "relation": pair.relation,
        "failed": True,
        "classes": [clip(name, _MOST_NAME) for name in groups.loc[[pair.source]]],
        **{key: clip(text, _MOST_LETTERS) for key, text in words.items()},
    }


def _expected(pair: Any, found: Failures) -> Any:
    criteria, task = found.criteria, found.criteria.task
    before = task.restored(pair.source_prediction, len(criteria.classes or ()))
    return task.stored(criteria.expected(before[None], criteria.tree.node(pair.relation))[0])


def _commonest_changes(failures: pd.DataFrame, found: Failures) -> list[tuple[str, int]]:
    task, classes = found.criteria.task, found.notes["class_names"]
    changes = Counter(
        change
        for pair in failures.itertuples()
        for change in task.describe_change(
            _expected(pair, found), pair.followup_prediction, classes
        )
    )
    return changes.most_common(_MOST_CHANGES)
