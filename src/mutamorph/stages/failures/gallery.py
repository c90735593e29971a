"""What the report needs of the inputs themselves: a sample of failing pairs, and weak groups."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.seeding import derive_seed
from mutamorph.core.spatial.changes import CHANGED_CLASS
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.core.words import clip, count
from mutamorph.data.batches import each_input
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.followups import Followups
from mutamorph.report.wording import amount, change_words, families
from mutamorph.stages.failures.overlays import canvas, drawn, phrase
from mutamorph.stages.failures.result import CONFIDENT, Failures
from mutamorph.stages.failures.selection import candidates, spread
from mutamorph.stages.failures.traits import traits_of
from mutamorph.stages.failures.weak_groups import weak_groups
from mutamorph.tables import ResultTable

MOST_PAIRS = 200
"""With ladders it is half of this, since each pair brings its other levels."""
_WORST_RELATIONS, _MOST_EXAMPLES, _MOST_CHANGES, _MOST_LEVELS = 5, 24, 8, 5
_MOST_LETTERS, _MOST_NAME = 300, 120
_WORDS = ("relation", "change", "name", "label", "source_answer", "followup_answer", "expected")
_JUDGED = ("source_confidence", "followup_confidence", "effect", "sureness")
_CHANGE = pa.struct(dict.fromkeys(("column", "before", "after"), pa.string()))
_SHOWN = {"followup_image": pa.binary(), "changes": pa.list_(_CHANGE)}
_LEVEL = dict.fromkeys(("relation", "amount", "answer", "confidence"), pa.string()) | _SHOWN
_SCHEMA = pa.schema(
    {"source": pa.int64(), "failed": pa.bool_(), "classes": pa.list_(pa.string())}
    | dict.fromkeys(_WORDS + _JUDGED, pa.string())
    | {"source_image": pa.binary(), **_SHOWN, "levels": pa.list_(pa.struct(_LEVEL))}
)
_GRADED = {"broke": "further", "mended": "nearer"}


def draw_gallery(
    followups: Followups, found: Failures, failures: ResultTable, seed: int
) -> ResultTable:
    """A row for each of some `failures`, and with `failed` false an example of each relation.

    `failures` are the model's own, or some of them. For all of them the notes hold weak groups.
    """
    relations, names = found.relations.frame, found.sources.frame["name"]
    use, is_whole = found.criteria.relations.use or [], failures == found.failures
    singles = relations[relations["strength"] == 1]
    featured = [*singles["relation"], *relations.nlargest(_WORST_RELATIONS, "failures")["relation"]]
    ladders = _ladders(found)
    most = MOST_PAIRS // (2 if ladders else 1) // (2 if followups.dataset.is_spatial else 1)
    sample = candidates(failures, relations, featured, most, derive_seed(seed, "gallery"))
    groups, kind = found.groups()
    chosen = spread(*sample, groups, most)
    known = chosen if is_whole and not ladders else _failures_of(found, chosen, list(ladders))
    pairs = {(pair.source, pair.relation): pair for pair in known.itertuples()}
    rows: list[dict[str, Any]] = [
        _failure(pairs[key], found, groups)
        | {"levels": [_level(key[0], level, pairs, found) for level in ladders.get(key[1], [])]}
        for key in zip(chosen["source"], chosen["relation"], strict=True)
    ]
    example = rows[0]["source"] if rows else 0
    harshest = singles.drop_duplicates("family", keep="last") if len(singles) else relations
    shown = singles if 0 < len(singles) <= _MOST_EXAMPLES else harshest.head(_MOST_EXAMPLES)
    rows += [{"source": example, "relation": name, "failed": False} for name in shown["relation"]]
    for row in rows:
        row["name"] = clip(names[row["source"]], _MOST_NAME)
        row["change"] = change_words(row["relation"], use)
    others = [o for row in rows for o in row.get("levels", []) if o["relation"] != row["relation"]]
    _add_inputs(followups, rows + others)
    if followups.dataset.is_spatial:
        _add_overlays(
            followups,
            [(row, pairs[row["source"], row["relation"]]) for row in rows if row["failed"]],
            found,
        )
    notes: dict[str, Any] = {"changes": _commonest_changes(sample[0], found)}
    notes["is_spatial"] = followups.dataset.is_spatial
    if is_whole and rows[0]["failed"]:
        traits = {kind: groups} | traits_of(followups.dataset, derive_seed(seed, "traits"))
        notes["traits"] = list(traits)
        notes["weak"] = weak_groups(found.sources.frame, traits, derive_seed(seed, "halves"))
    return ResultTable(pa.Table.from_pylist(rows, _SCHEMA), notes)


def _ladders(found: Failures) -> dict[str, list[Any]]:
    """For each level that was tested alone, those around it in its ladder."""
    tested, around = set(found.relations.frame["relation"]), {}
    for ladder in families(found.criteria.relations.use or []).values():
        levels = [level for level in ladder if level.in_ladder and level.name in tested]
        for place, level in enumerate(levels):
            start = max(0, min(place - _MOST_LEVELS // 2, len(levels) - _MOST_LEVELS))
            around[level.name] = levels[start : start + _MOST_LEVELS]
    return around


def _failures_of(found: Failures, chosen: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """The model's own rows for these pairs, and for their sources at those levels."""
    sources = pa.array(chosen["source"], pa.int64())
    names = pa.array([*chosen["relation"], *levels], pa.string())
    parts = (batch.filter(pc.is_in(batch["source"], sources)) for batch in found.failures.batches())
    kept = [part.filter(pc.is_in(part["relation"], names)) for part in parts]
    return pa.Table.from_batches(kept).to_pandas() if kept else chosen


def _add_inputs(followups: Followups, rows: list[dict[str, Any]]) -> None:
    """Gives each row its source and its follow-up. Images shrink as they arrive."""
    data = followups.dataset
    modality = MODALITIES[data.modality]
    wanted = [(row["source"], followups.tree.node(row["relation"])) for row in rows]
    cells = list(dict.fromkeys([*wanted, *((source, 0) for source, _ in wanted)]))
    stream = followups.pairs(*np.array(cells, np.int64).T)
    built = {cells[at]: modality.preview(one) for at, one in each_input(stream)}
    for row, (source, node) in zip(rows, wanted, strict=True):
        row |= modality.display(data, built[source, 0], built[source, node])


def _add_overlays(
    followups: Followups, rows: list[tuple[dict[str, Any], Any]], found: Failures
) -> None:
    """Replaces the pictures of each row by larger ones that show its pair's answers."""
    task = found.criteria.task
    assert isinstance(task, SpatialTask)
    cells = [(pair.source, followups.tree.node(pair.relation)) for _, pair in rows]
    cells = [own for source, node in cells for own in ((source, 0), (source, node))]
    for at, pixels in each_input(followups.pairs(*np.array(cells, np.int64).reshape(-1, 2).T)):
        (row, pair), side = rows[at // 2], ("source", "followup")[at % 2]
        answer = task.shown(task.restored(getattr(pair, f"{side}_prediction")))
        row[f"{side}_image"] = drawn(canvas(pixels), answer, pair.changes, side)


def _answers(pair: Any, found: Failures) -> tuple[str, str]:
    """Of boxes and masks, only what changed: the pictures show the rest."""
    if not found.criteria.task.is_spatial:
        return found.describe(pair.source_prediction), found.describe(pair.followup_prediction)
    first, *others = pair.changes
    more = f", and {count(len(others), 'more change')}" * bool(others)
    before, after = first["source_class"], first["followup_class"]
    if first["kind"] == CHANGED_CLASS:
        return before, after + more
    return before or "nothing there", f"{before or after}: {first['kind']}{more}"


def _failure(pair: Any, found: Failures, groups: pd.Series) -> dict[str, Any]:
    task, (before, after) = found.criteria.task, _answers(pair, found)
    expected = before if task.is_spatial else found.describe(_expected(pair, found))
    effect = "" if pd.isna(pair.effect) else pair.effect
    sure = np.fmax(pair.source_confidence, pair.followup_confidence)
    label, is_graded = (
        found.sources.frame["label"][pair.source],
        task.is_spatial or not task.has_classes,
    )
    words = {
        "label": "" if task.is_spatial else found.describe(label),
        "source_answer": before,
        "followup_answer": after,
        "expected": _direction(pair, found) or ("" if expected == before else expected),
        "source_confidence": _confidence(pair.source_confidence),
        "followup_confidence": _confidence(pair.followup_confidence),
        # Both of a regressor's answers may lie within `tolerance` of the label.
        "effect": _GRADED.get(effect, effect) if is_graded else effect,
        "sureness": "" if np.isnan(sure) else "Confident" if sure >= CONFIDENT else "Near tie",
    }
    classes = groups.loc[[pair.source]]
    if task.is_spatial:
        classes = sorted({one["source_class"] or one["followup_class"] for one in pair.changes})
        words["effect"] *= effect != "still wrong"
    return {
        "source": pair.source,
        "relation": pair.relation,
        "failed": True,
        "classes": [clip(name, _MOST_NAME) for name in classes],
        **{key: clip(text, _MOST_LETTERS) for key, text in words.items()},
    }


def _direction(pair: Any, found: Failures) -> str:
    """What should not have moved, and how it did."""
    criteria = found.criteria
    if not (direction := criteria.directions.get(criteria.tree.node(pair.relation))):
        return ""
    watched = "the output" if direction.watched is True else f"output {direction.watched}"
    if criteria.task.has_classes:
        watched = f"the probability of {direction.watched}"
    return (
        f"no {'fall' if direction.sign > 0 else 'rise'} in {watched}, which went from "
        f"{pair.source_output:.4g} to {pair.followup_output:.4g}"
    )


def _level(source: int, level: Any, pairs: dict[Any, Any], found: Failures) -> dict[str, Any]:
    row = {"source": source, "relation": level.name, "amount": amount(level, level.varies)}
    if pair := pairs.get((source, level.name)):
        row["answer"] = clip(_answers(pair, found)[1], _MOST_LETTERS)
        row["confidence"] = _confidence(pair.followup_confidence)
    return {"answer": "", "changes": []} | row


def _confidence(value: float) -> str:
    """Rounded down, so that 79.6% does not look confident."""
    return "" if np.isnan(value) else f"{int(100 * value + 1e-3)}%"


def _expected(pair: Any, found: Failures) -> Any:
    criteria, task = found.criteria, found.criteria.task
    before = task.restored(pair.source_prediction, len(criteria.classes or ()))
    return task.stored(criteria.expected(before[None], criteria.tree.node(pair.relation))[0])


def _commonest_changes(failures: pd.DataFrame, found: Failures) -> list[tuple[str, int]]:
    task, classes = found.criteria.task, found.notes["class_names"]
    if task.is_spatial:
        phrases = (dict.fromkeys(map(phrase, own)) for own in failures.get("changes", ()))
        return Counter(one for own in phrases for one in own).most_common(_MOST_CHANGES)
    directed = [found.criteria.tree.names[node] for node in found.criteria.directions]
    changes = Counter(
        change
        for pair in failures[~failures["relation"].isin(directed)].itertuples()
        for change in task.describe_change(
            _expected(pair, found), pair.followup_prediction, classes
        )
    )
    return changes.most_common(_MOST_CHANGES)
