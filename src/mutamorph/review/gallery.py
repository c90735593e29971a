"""Rebuilds a sample of failing pairs for the report, which reads tables only."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mutamorph.files import StrPath
from mutamorph.relations.followups import Followups
from mutamorph.report.groups import groups_of
from mutamorph.report.words import clip
from mutamorph.review.answers import Answers
from mutamorph.review.selection import candidates, spread
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import each_input
from mutamorph.subjects.dataset import Column, Dataset
from mutamorph.subjects.images import encode_image, pixels_of, to_pillow
from mutamorph.tables import read_notes, read_table, write_table

MOST_PAIRS = 200
_WORST_RELATIONS, _MOST_EXAMPLES, _MOST_COLUMNS = 5, 24, 8
_LOSSLESS_SIDE, _THUMBNAIL_SIDE = 64, 224
_MOST_LETTERS, _MOST_NAME = 300, 120
_WORDS = ("relation", "name", "label", "source_answer", "followup_answer", "expected")
_CHANGE = pa.struct(dict.fromkeys(("column", "before", "after"), pa.string()))
_SCHEMA = pa.schema(
    {"source": pa.int64(), "failed": pa.bool_(), "classes": pa.list_(pa.string())}
    | dict.fromkeys(_WORDS, pa.string())
    | {"source_image": pa.binary(), "followup_image": pa.binary(), "changes": pa.list_(_CHANGE)}
)


def write_gallery(
    followups: Followups, folder: Path, failures: StrPath, path: StrPath, seed: int
) -> None:
    """A row for each chosen failure, and with `failed` false an example of each relation."""
    sources, notes = read_table(folder / "sources.parquet"), read_notes(folder / "sources.parquet")
    relations = read_table(folder / "relations.parquet")
    singles = relations[relations["strength"] == 1]
    featured = [*singles["relation"], *relations.nlargest(_WORST_RELATIONS, "failures")["relation"]]
    drawn = candidates(failures, relations, featured, MOST_PAIRS, derive_seed(seed, "gallery"))
    groups, _ = groups_of(sources, notes)
    chosen = spread(*drawn, groups, MOST_PAIRS)
    answers = Answers(notes)
    rows = [_failure(pair, sources, groups, answers) for pair in chosen.itertuples()]
    example = rows[0]["source"] if rows else 0
    shown = (singles if len(singles) else relations)["relation"].head(_MOST_EXAMPLES)
    rows += [{"source": example, "relation": name, "failed": False} for name in shown]
    for row, sides in zip(rows, _rebuild(followups, pd.DataFrame(rows)), strict=True):
        row["name"] = clip(sources["name"][row["source"]], _MOST_NAME)
        row |= _content(followups.dataset, *sides)
    changes = answers.commonest_changes(drawn[0])
    write_table(path, pa.Table.from_pylist(rows, _SCHEMA), {"changes": changes})


def _rebuild(followups: Followups, pairs: pd.DataFrame) -> list[tuple[Any, Any]]:
    """The source and the follow-up of each row. Images shrink as they arrive."""
    sources = np.tile(pairs["source"].to_numpy(np.int64), 2)
    nodes = np.array([0] * len(pairs) + list(map(followups.tree.node, pairs["relation"])))
    is_image = followups.dataset.modality == "image"
    built = {
        place: _thumbnail(value) if is_image else value
        for place, value in each_input(followups.pairs(sources, nodes))
    }
    return [(built[row], built[row + len(pairs)]) for row in range(len(pairs))]


def _failure(
    pair: Any, sources: pd.DataFrame, groups: pd.Series, answers: Answers
) -> dict[str, Any]:
    before = answers.describe(pair.source_prediction)
    expected = answers.describe(answers.expected(pair.source_prediction, pair.relation))
    words = {
        "label": answers.describe(sources["label"][pair.source]),
        "source_answer": before,
        "followup_answer": answers.describe(pair.followup_prediction),
        "expected": "" if expected == before else expected,
    }
    return {
        "source": pair.source,
        "relation": pair.relation,
        "failed": True,
        "classes": [clip(name, _MOST_NAME) for name in groups.loc[[pair.source]]],
        **{key: clip(text, _MOST_LETTERS) for key, text in words.items()},
    }


def _content(dataset: Dataset, before: Any, after: Any) -> dict[str, Any]:
    if dataset.modality == "image":
        return {"source_image": before, "followup_image": after, "changes": []}
    if dataset.modality == "text":
        # A long text is shown from just before its first change.
        first = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
        start = max(0, min(first - _MOST_LETTERS // 4, len(before) - _MOST_LETTERS))
        texts = (clip("…" * bool(start) + text[start:], _MOST_LETTERS) for text in (before, after))
        return {"changes": [("", *texts)]}
    differing = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
    changes = [
        (clip(column.name, _MOST_NAME), _value(column, before[i]), _value(column, after[i]))
        for i in differing[:_MOST_COLUMNS]
        for column in [dataset.columns[i]]
    ]
    if (rest := len(differing) - _MOST_COLUMNS) > 0:
        changes.append((f"{rest} more columns", "…", "…"))
    return {"changes": changes}


def _value(column: Column, value: float) -> str:
    if column.categories is None:
        return "missing" if np.isnan(value) else f"{value:.6g}"
    return clip(column.categories[int(value)], _MOST_NAME) if value >= 0 else "unknown"


def _thumbnail(pixels: np.ndarray) -> bytes:
    if max(pixels.shape[1:]) <= _LOSSLESS_SIDE:
        return encode_image(pixels)
    return encode_image(pixels_of(to_pillow(pixels), _THUMBNAIL_SIDE), "JPEG", quality=80)
