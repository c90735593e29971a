"""Makes the page. A fixed room, which its entries share, keeps it small enough to mail."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mutamorph.core import words
from mutamorph.core.gate import Checks, conditions
from mutamorph.report import gallery as cards
from mutamorph.report import media
from mutamorph.report.blocks import Bars, Block, Chart, Download, Gallery, Pictures, Table
from mutamorph.report.contents import (
    Decision,
    Entry,
    decide,
    is_breach,
    plain_decision,
    plain_findings,
)
from mutamorph.tables import without_formulas

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_ROWS, _MOST_CELL, _MOST_DOWNLOADED = 40, 300, 200_000
ROOM = 8_500_000
"""In bytes, for all that can be left out. Each entry gets an equal share."""
# Of an entry's room, for its galleries together, and for each other heavy block.
_GALLERY_SHARE, _BLOCK_SHARE = 0.55, 0.2
_NUMERIC = re.compile(r"([-+<>≥≤−]?\s?[\d.,]+(e[-+]?\d+)?([%x]| s)?( to )?)*|-|–")  # noqa: RUF001


def render(entries: Iterable[Callable[[], Entry]]) -> tuple[str, list[str]]:
    """The page and its findings. Each entry is made in the page's chart style, and then let go."""
    makers = list(entries)
    page, shown, findings = _Page(len(makers)), [], []
    checks: dict[str, list[Checks]] = {}
    with media.chart_style():
        for number, make in enumerate(makers):
            entry = make()
            findings += plain_findings(entry)
            checks |= entry.checks
            shown.append(page.entry(entry, number))
    decision = decide(checks)
    return page.whole(shown, decision), findings + plain_decision(decision)


class _Page:
    def __init__(self, entries: int) -> None:
        self.share = ROOM // max(1, entries)
        self.templates = Environment(
            loader=FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters |= {"prose": _prose, "address": media.picture_address}
        for wording in (words.clip, words.percent, words.whole_percent, words.span):
            self.templates.filters[wording.__name__] = wording
        self.templates.globals |= {"marked": cards.marked, "tags": cards.tags, "MARKS": cards.MARKS}
        self.templates.globals |= {"picture_size": media.picture_size, "is_breach": is_breach}
        self.blocks: Any = self.templates.get_template("blocks.html").module
        self.cards: Any = self.templates.get_template("gallery.html").module
        self.parts: Any = self.templates.get_template("entry.html").module

    def whole(self, entries: list[dict[str, str]], decision: Decision) -> str:
        style, script = ((_TEMPLATES / f).read_text("utf-8") for f in ("page.css", "page.js"))
        return self.templates.get_template("page.html").render(
            entries=entries,
            decision=decision,
            today=date.today(),
            style=Markup(style),
            script=Markup(script),
            digest=b64encode(sha256(script.encode()).digest()).decode(),
        )

    def entry(self, entry: Entry, number: int) -> dict[str, str]:
        lead = entry.overview
        gallery = lead.gallery if lead else None
        top = [lead.reach, lead.weaknesses] if lead else [[], []]
        blocks = [gallery, *top[0], *top[1], *(b for part in entry.sections for b in part.blocks)]
        highs = [rate.high for b in blocks if isinstance(b, Bars) for _, rate in b.rates]
        self.scale, self.room = max(highs, default=1), self.share
        self.galleries = max(1, sum(isinstance(block, Gallery) for block in blocks))
        reach, weaknesses = ([self._block(block) for block in part] for part in top)
        held = [check for parts in entry.checks.values() for check in conditions(parts)]
        breaches = sum(map(is_breach, held))
        shown = self._block(gallery) if gallery else ""
        stages = [
            self.parts.stage(entry, part, f"stage-{number}-{n}", [*map(self._block, part.blocks)])
            for n, part in enumerate(entry.sections)
        ]
        return {
            "name": entry.name,
            "row": self.parts.row(entry, number, breaches) if lead else "",
            "summary": self.parts.summary(entry, number, breaches, reach, weaknesses),
            "stages": Markup().join(stages),
            "gallery": self.parts.gallery(entry, number, shown) if gallery else "",
        }

    def _block(self, block: Block) -> str:
        """Empty if there is no room for it."""
        html = self._html(block, int(min(self.room, _BLOCK_SHARE * self.share)))
        if (size := len(html.encode())) > self.room:
            return ""
        self.room -= size
        return html

    def _html(self, block: Block, room: int) -> str:
        match block:
            case Gallery():
                return self._gallery(block, int(_GALLERY_SHARE * self.share / self.galleries))
            case Table():
                return self._table(block)
            case Pictures():
                kept = _fitting((self.blocks.picture(*image) for image in block.images), room)
                return self.blocks.pictures(block, kept) if kept else ""
            case Download():
                return self._download(block, room)
            case Chart():
                return self.blocks.chart(block, media.chart_address(block.figure))
            case Bars():
                return self.blocks.bars(block, self.scale)
        return getattr(self.blocks, type(block).__name__.lower())(block)

    def _table(self, table: Table) -> str:
        shown = table.rows.head(_MOST_ROWS)
        columns = [list(map(_cell, shown.iloc[:, place])) for place in range(shown.shape[1])]
        numeric = [all(map(_NUMERIC.fullmatch, (c[:30] for c in cells))) for cells in columns]
        alarms = [cell in ("broken", "worse") for cell in shown.get("Verdict", [""] * len(shown))]
        rows = list(zip(alarms, zip(*columns, strict=True), strict=True))
        return self.blocks.table(table, rows, numeric, len(table.rows) - len(shown))

    def _download(self, block: Download, room: int) -> str:
        rows = without_formulas(block.rows.head(_MOST_DOWNLOADED))
        while len(address := media.csv_address(rows.to_csv(index=False))) > room and len(rows) > 1:
            rows = rows.head(max(1, len(rows) * room * 9 // (10 * len(address))))
        return self.blocks.download(block, address, len(rows))

    def _gallery(self, gallery: Gallery, room: int) -> str:
        pairs = list(gallery.pairs.itertuples())
        html = _fitting(map(self.cards.card, pairs), room)
        kept = sorted(zip(pairs, html, strict=False), key=lambda card: cards.gravity(card[0]))
        filters = cards.filters([pair for pair, _ in kept])
        return self.cards.gallery(gallery, kept, filters) if kept else ""


def _fitting(pieces: Iterable[str], room: int) -> list[str]:
    kept = []
    for piece in pieces:
        if (room := room - len(piece.encode())) < 0:
            break
        kept.append(piece)
    return kept


def _prose(text: str) -> Markup:
    """Escaped, with `this` in a code font."""
    pieces = re.split(r"`([^`]+)`", words.clip(text, 1500))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if place % 2 else piece
        for place, piece in enumerate(pieces)
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if np.isscalar(value) or value is None or value is pd.NA:
        if pd.isna(value):
            return ""
        if isinstance(value, int | np.integer):
            return f"{value:,}"
        if isinstance(value, float | np.floating):
            return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return words.clip(value, _MOST_CELL)
