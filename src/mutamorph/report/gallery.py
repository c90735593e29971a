"""Blocks from a gallery table, and what a card needs to show a pair."""

import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Any

import pandas as pd

from mutamorph.report.blocks import Block, Gallery, Pictures, Table
from mutamorph.tables import ResultTable

Marked = list[tuple[str, bool]]
MARKS = {
    "broke": ("right", "wrong"),
    "mended": ("wrong", "right"),
    "still wrong": ("wrong", "wrong"),
    "further": ("", "further off"),
    "nearer": ("", "nearer"),
}
"""For each `effect` of a gallery's row, what the label says of the two answers."""
_EFFECTS = {
    "broke": "Right to wrong",
    "further": "Further from the label",
    "": "",
    "still wrong": "Wrong both times",
    "nearer": "Nearer to the label",
    "mended": "Wrong to right",
}
_WORST = "Confident, right to wrong"
_KINDS = [_WORST, "Confident", "Near tie", *_EFFECTS.values()]
_UNKNOWN = dict.fromkeys(("source_confidence", "followup_confidence", "effect", "sureness"), "")


def failing_pairs(gallery: ResultTable | None, total: int) -> Gallery | None:
    if gallery is None or not len(pairs := gallery.frame.query("failed")):
        return None
    if "change" not in pairs:  # Version 0.1 stored less.
        pairs = pairs.assign(change=pairs["relation"], levels=[[]] * len(pairs), **_UNKNOWN)
    return Gallery(pairs, total, gallery.notes.get("is_spatial", False))


def gravity(pair: Any) -> tuple[bool, bool, int]:
    """Sorts confident breaks first, and near ties and mended answers last."""
    return pair.effect == "mended", pair.sureness == "Near tie", list(_EFFECTS).index(pair.effect)


def tags(pair: Any) -> dict[str, list[str]]:
    """By filter, the choices that show this pair."""
    is_worst = (pair.sureness, pair.effect) == ("Confident", "broke")
    kinds = [_WORST * is_worst, pair.sureness, _EFFECTS[pair.effect]]
    steps = [step.partition("@")[0] for step in pair.relation.split("+")]
    return {"Kind": list(filter(None, kinds)), "Change": steps, "Class": list(pair.classes)}


def filters(pairs: list[Any]) -> dict[str, list[str]]:
    """The choices of each filter that would narrow these pairs."""
    found: dict[str, Counter[str]] = {}
    for pair in pairs:
        for name, own in tags(pair).items():
            found.setdefault(name, Counter()).update(set(own))
    return {
        name: sorted(counts, key=_KINDS.index if name == "Kind" else _natural)
        for name, counts in found.items()
        if counts and min(counts.values()) < len(pairs)
    }


def relation_examples(gallery: ResultTable) -> list[Block]:
    """What each relation does to one input."""
    rows = gallery.frame.query("not failed")
    first, names = rows.iloc[0], rows.get("change", rows["relation"])
    caption = f"What each change does to the input '{first['name']}'."
    if isinstance(first["source_image"], bytes):
        followups = zip(rows["followup_image"], names, strict=True)
        return [Pictures([(first["source_image"], "original"), *followups], caption)]
    cells = [
        (name, change["column"], change["before"], change["after"])
        for name, changes in zip(names, rows["changes"], strict=True)
        for change in changes
    ]
    table = pd.DataFrame(cells, columns=["Change", "Column", "Original", "Changed"])
    return [Table(table.loc[:, (table != "").any()], caption)] if cells else []


def marked(before: str, after: str) -> tuple[Marked, Marked]:
    """Both texts in pieces, each with whether it differs from the other text."""
    old, new = (re.findall(r"\s+|\S+", text) for text in (before, after))
    sides: tuple[Marked, Marked] = ([], [])
    for edit, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        sides[0].append(("".join(old[ends[0] : ends[1]]), edit != "equal"))
        sides[1].append(("".join(new[ends[2] : ends[3]]), edit != "equal"))
    return sides


def _natural(name: str) -> list[Any]:
    """2 before 10."""
    pieces = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
