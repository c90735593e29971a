"""Writes report.html, within a fixed size, and findings.txt."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mutamorph.files import write_text
from mutamorph.report import media, words
from mutamorph.report.blocks import Block, Chart, Gallery, Pictures, Section, Table
from mutamorph.report.contents import Entry, plain_findings, read_entry
from mutamorph.report.gallery import marked

MOST_BYTES = 9_500_000
_TEMPLATES = Path(__file__).with_name("templates")
_MOST_ROWS, _MOST_CELL = 40, 300
_MOST_GALLERY_BYTES = 4_000_000
# Less than this holds no chart, so none is drawn only to be thrown away.
_CHART_BYTES = 20_000
_NUMERIC = re.compile(r"([-+<>≥≤−]?\s?[\d.,]+(e[-+]?\d+)?[%x]?( to )?)*|-|–")  # noqa: RUF001


def write_report(
    results: Path, planned: Sequence[Mapping[str, Any]], most_bytes: int = MOST_BYTES
) -> None:
    """Each entry gets an equal share of the bytes that those before it have left."""
    page, shown = _Page(), []
    findings: list[str] = []
    left = most_bytes - _size(page.whole([], 0))
    with media.chart_style():
        for number, plan in enumerate(planned):
            entry = read_entry(results, plan)
            findings += plain_findings(entry)
            parts = page.entry(entry, number, left // (len(planned) - number))
            if (needed := sum(map(_size, parts.values()))) <= left:
                shown.append(parts)
                left -= needed
    write_text(results / "report.html", page.whole(shown, len(planned) - len(shown)))
    write_text(results / "findings.txt", "".join(f"{line}\n" for line in findings))


class _Page:
    def __init__(self) -> None:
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

    def whole(self, entries: list[dict[str, str]], omitted: int) -> str:
        style, script = ((_TEMPLATES / f).read_text("utf-8") for f in ("page.css", "page.js"))
        return self.templates.get_template("page.html").render(
            entries=entries,
            omitted=omitted,
            style=Markup(style),
            script=Markup(script),
            digest=b64encode(sha256(script.encode()).digest()).decode(),
        )

    def entry(self, entry: Entry, number: int, room: int) -> dict[str, str]:
        """The verdict always; then the stages and the gallery, as far as they fit."""
        parts = {
            "link": self.parts.link(entry, number),
            "row": self.parts.row(entry, number) if entry.verdict else "",
            "verdict": self.parts.verdict(entry, number),
        }
        room -= sum(map(_size, parts.values()))
        gallery = entry.verdict.gallery if entry.verdict else None
        stages, for_stages = [], room * 2 // 3 if gallery else room
        for place, section in enumerate(entry.sections):
            share = for_stages // (len(entry.sections) - place)
            stages.append(self._stage(entry, section, f"stage-{number}-{place}", share))
            for_stages -= _size(stages[-1])
        parts["stages"] = Markup().join(stages)
        room -= _size(parts["stages"])
        cards = self._block(gallery, room - 1000) if gallery else ""
        parts["gallery"] = self.parts.gallery(entry, cards) if cards else ""
        return parts

    def _stage(self, entry: Entry, section: Section, anchor: str, room: int) -> str:
        room -= _size(self.parts.stage(entry, section, anchor, [], True))
        if room < 0:
            return ""
        kept = []
        for block in section.blocks:
            if html := self._block(block, room):
                kept.append(html)
                room -= _size(html)
        return self.parts.stage(entry, section, anchor, kept, len(kept) < len(section.blocks))

    def _block(self, block: Block, room: int) -> str:
        """Empty if the block does not fit."""
        html = ""
        if isinstance(block, Gallery):
            html = self._gallery(block, min(room, _MOST_GALLERY_BYTES))
        elif isinstance(block, Pictures):
            tiles = (self.blocks.picture(*image) for image in block.images)
            html = _fitting(tiles, room, lambda kept: self.blocks.pictures(block, kept))
        elif isinstance(block, Table):
            html = self._table(block)
        elif not isinstance(block, Chart):
            html = getattr(self.blocks, type(block).__name__.lower())(block)
        elif room >= _CHART_BYTES:
            html = self.blocks.chart(block, media.chart_address(block.figure))
        return html if _size(html) <= room else ""

    def _table(self, table: Table) -> str:
        shown = table.rows.head(_MOST_ROWS)
        columns = [list(map(_cell, shown.iloc[:, place])) for place in range(shown.shape[1])]
        numeric = [all(map(_NUMERIC.fullmatch, (c[:30] for c in cells))) for cells in columns]
        rows = list(zip(*columns, strict=True))
        return self.blocks.table(table, rows, numeric, len(table.rows) - len(shown))

    def _gallery(self, gallery: Gallery, room: int) -> str:
        pairs = list(gallery.pairs.itertuples())
        classes = sorted({name for pair in pairs for name in pair.classes}, key=_natural)
        places = {name: place for place, name in enumerate(classes)}

        def wrap(cards: list[str]) -> str:
            kept = pairs[: len(cards)]
            relations = sorted({p.relation for p in kept}, key=lambda r: (r.count("+"), r))
            steps = sorted({step for relation in relations for step in relation.split("+")})
            used = sorted({(places[name], name) for pair in kept for name in pair.classes})
            return self.blocks.gallery(gallery, cards, relations, steps, used)

        cards = (self.blocks.card(pair, [places[name] for name in pair.classes]) for pair in pairs)
        return _fitting(cards, room, wrap)


def _fitting(pieces: Iterable[str], room: int, wrap: Callable[[list[str]], str]) -> str:
    """As many of the first pieces as fit, with what `wrap` puts around them."""
    kept, used = [], 0
    for piece in pieces:
        if (used := used + _size(piece)) > room:
            break
        kept.append(piece)
    while kept and _size(html := wrap(kept)) > room:
        del kept[-1 - len(kept) // 20 :]
    return html if kept else ""


def _size(html: str) -> int:
    return len(html.encode())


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
