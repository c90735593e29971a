"""Makes the page. Fixed caps on what is heavy keep it small enough to mail."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mutamorph.core import words
from mutamorph.report import media
from mutamorph.report.blocks import Block, Chart, Gallery, Pictures, Table
from mutamorph.report.contents import Entry, plain_findings
from mutamorph.report.gallery import marked

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_ROWS, _MOST_CELL = 40, 300
# For the whole page; its entries get equal shares.
MOST_PAIRS, MOST_PICTURES, MOST_CHARTS = 200, 250, 50
_NUMERIC = re.compile(r"([-+<>≥≤−]?\s?[\d.,]+(e[-+]?\d+)?[%x]?( to )?)*|-|–")  # noqa: RUF001


def render(entries: Iterable[Callable[[], Entry]]) -> tuple[str, list[str]]:
    """The page and its findings. Each entry is made in the page's chart style, and then let go."""
    makers = list(entries)
    page, shown, findings = _Page(len(makers)), [], []
    with media.chart_style():
        for number, make in enumerate(makers):
            entry = make()
            findings += plain_findings(entry)
            shown.append(page.entry(entry, number))
    return page.whole(shown), findings


class _Page:
    def __init__(self, entries: int) -> None:
        self.entries = max(1, entries)
        self.templates = Environment(
            loader=FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters |= {"prose": _prose, "clip": words.clip, "percent": words.percent}
        self.templates.filters |= {"span": words.span, "address": media.picture_address}
        self.templates.filters["breakable"] = _breakable
        self.templates.globals |= {"marked": marked, "picture_size": media.picture_size}
        self.blocks: Any = self.templates.get_template("blocks.html").module
        self.parts: Any = self.templates.get_template("entry.html").module

    def whole(self, entries: list[dict[str, str]]) -> str:
        style, script = ((_TEMPLATES / f).read_text("utf-8") for f in ("page.css", "page.js"))
        return self.templates.get_template("page.html").render(
            entries=entries,
            style=Markup(style),
            script=Markup(script),
            digest=b64encode(sha256(script.encode()).digest()).decode(),
        )

    def entry(self, entry: Entry, number: int) -> dict[str, str]:
        gallery = entry.overview.gallery if entry.overview else None
        blocks = [gallery, *(block for section in entry.sections for block in section.blocks)]
        galleries = max(1, sum(isinstance(block, Gallery) for block in blocks))
        self.pairs = max(1, MOST_PAIRS // self.entries // galleries)
        self.pictures_left = MOST_PICTURES // self.entries
        self.charts_left = MOST_CHARTS // self.entries
        stages = []
        for place, section in enumerate(entry.sections):
            html = list(map(self._block, section.blocks))
            anchor = f"stage-{number}-{place}"
            stages.append(self.parts.stage(entry, section, anchor, html, not all(html)))
        return {
            "link": self.parts.link(entry, number),
            "row": self.parts.row(entry, number) if entry.overview else "",
            "verdict": self.parts.verdict(entry, number),
            "stages": Markup().join(stages),
            "gallery": self.parts.gallery(entry, self._gallery(gallery)) if gallery else "",
        }

    def _block(self, block: Block) -> str:
        """Empty if the entry's share is used up."""
        if isinstance(block, Gallery):
            return self._gallery(block)
        if isinstance(block, Table):
            return self._table(block)
        if isinstance(block, Pictures):
            kept = [self.blocks.picture(*image) for image in block.images[: self.pictures_left]]
            self.pictures_left -= len(kept)
            return self.blocks.pictures(block, kept) if kept else ""
        if isinstance(block, Chart):
            self.charts_left -= 1
            is_kept = self.charts_left >= 0
            return self.blocks.chart(block, media.chart_address(block.figure)) if is_kept else ""
        return getattr(self.blocks, type(block).__name__.lower())(block)

    def _table(self, table: Table) -> str:
        shown = table.rows.head(_MOST_ROWS)
        columns = [list(map(_cell, shown.iloc[:, place])) for place in range(shown.shape[1])]
        numeric = [all(map(_NUMERIC.fullmatch, (c[:30] for c in cells))) for cells in columns]
        rows = list(zip(*columns, strict=True))
        return self.blocks.table(table, rows, numeric, len(table.rows) - len(shown))

    def _gallery(self, gallery: Gallery) -> str:
        pairs = list(gallery.pairs.head(self.pairs).itertuples())
        classes = sorted({name for pair in pairs for name in pair.classes}, key=_natural)
        places = {name: place for place, name in enumerate(classes)}
        cards = [self.blocks.card(pair, [places[name] for name in pair.classes]) for pair in pairs]
        relations = sorted({pair.relation for pair in pairs}, key=lambda r: (r.count("+"), r))
        steps = sorted({step for relation in relations for step in relation.split("+")})
        return self.blocks.gallery(gallery, cards, relations, steps, list(enumerate(classes)))


def _prose(text: str) -> Markup:
    """Escaped, with `this` in a code font."""
    pieces = re.split(r"`([^`]+)`", words.clip(text, 1500))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if place % 2 else piece
        for place, piece in enumerate(pieces)
    )


def _breakable(name: str) -> Markup:
    """A composite's name may wrap after each step."""
    return Markup("+<wbr>").join(name.split("+"))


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


def _natural(name: str) -> list[Any]:
    """2 before 10."""
    pieces = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
