"""Blocks from a gallery table, and what a card needs to show a pair."""

import re
from difflib import SequenceMatcher

import pandas as pd

from mutamorph.report.blocks import Block, Gallery, Pictures, Table
from mutamorph.tables import ResultTable

Marked = list[tuple[str, bool]]


def failing_pairs(gallery: ResultTable | None, total: int) -> Gallery | None:
    if gallery is None or not len(pairs := gallery.frame.query("failed")):
        return None
    return Gallery(pairs, total)


def relation_examples(gallery: ResultTable) -> list[Block]:
    """What each relation does to one input."""
    rows = gallery.frame.query("not failed")
    first = rows.iloc[0]
    caption = f"What each relation does to the input '{first['name']}'."
    if isinstance(first["source_image"], bytes):
        followups = zip(rows["followup_image"], rows["relation"], strict=True)
        return [Pictures([(first["source_image"], "source"), *followups], caption)]
    cells = [
        (row.relation, change["column"], change["before"], change["after"])
        for row in rows.itertuples()
        for change in row.changes
    ]
    table = pd.DataFrame(cells, columns=["Relation", "Column", "Source", "Follow-up"])
    return [Table(table.loc[:, (table != "").any()], caption)] if cells else []


def marked(before: str, after: str) -> tuple[Marked, Marked]:
    """Both texts in pieces, each with whether it differs from the other text."""
    old, new = (re.findall(r"\s+|\S+", text) for text in (before, after))
    sides: tuple[Marked, Marked] = ([], [])
    for edit, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        sides[0].append(("".join(old[ends[0] : ends[1]]), edit != "equal"))
        sides[1].append(("".join(new[ends[2] : ends[3]]), edit != "equal"))
    return sides
