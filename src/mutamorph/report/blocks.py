"""What a stage hands to the page. Every string here is shown as text, never as markup."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from mutamorph.core.gate import CheckConfig
from mutamorph.core.intervals import Rate

BLUE, ORANGE, GREY, RED = "#2563b0", "#d9820b", "#8a93a0", "#c8372d"


@dataclass(frozen=True)
class Home:
    """Where the reader finds a result: in a folder, or on what a Python call returned."""

    name: str
    is_stored: bool = True
    limits: CheckConfig = field(default_factory=CheckConfig)
    """Those that the reader has set."""

    def at(self, file: str, attribute: str) -> str:
        return f"`results/{self.name}/{file}`" if self.is_stored else f"the result's `{attribute}`"


@dataclass
class Text:
    text: str


@dataclass
class Code:
    """Shown in a fixed-width font: a formula, a command, a config fragment."""

    text: str


@dataclass
class Table:
    """Column names are the headings. The page shows the first rows and counts the rest.

    A row stands out if its `Verdict` is "broken" or "worse".
    """

    rows: pd.DataFrame
    caption: str


@dataclass
class Chart:
    figure: Figure
    caption: str


@dataclass
class Pictures:
    """Encoded images (PNG or JPEG), each with its own label, which may have several lines."""

    images: list[tuple[bytes, str]]
    caption: str


@dataclass
class Download:
    """A CSV file inside the page."""

    name: str
    rows: pd.DataFrame


@dataclass
class Bars:
    """All the bars of one subject share a scale."""

    title: str
    rates: list[tuple[str, Rate]]
    caption: str


@dataclass
class Point:
    label: str
    rate: Rate | None
    """None where nothing was tested."""
    limit: float
    is_safe: bool


@dataclass
class Curve:
    """One ladder's failure rate, from its mildest level up."""

    title: str
    unit: str
    points: list[Point]
    verdict: str
    doubt: str = ""


@dataclass
class Curves:
    """They share a scale."""

    title: str
    curves: list[Curve]
    caption: str


@dataclass
class Gallery:
    """Rows of a table that `draw_gallery` made. The page shows the first of them."""

    pairs: pd.DataFrame
    total: int
    """The number of failures that they were chosen from."""
    is_wide: bool = False
    """Whether the pictures carry boxes or masks, which need room."""


Block = Text | Code | Table | Chart | Pictures | Download | Bars | Curves | Gallery


@dataclass
class Tile:
    """A headline figure."""

    label: str
    value: str
    detail: str


@dataclass
class Section:
    title: str
    findings: list[str]
    """A few plain sentences. The first stands at the top of the page and in the terminal."""
    blocks: list[Block] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What to do next, if anything."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to doubt the findings. They stand above them."""


@dataclass
class Overview(Section):
    """A section that leads its subject's part of the page.

    The page prints two of its findings. The tiles and blocks below show the others.
    """

    tiles: list[Tile] = field(default_factory=list)
    reach: list[Block] = field(default_factory=list)
    """How far the model can be pushed."""
    remedy: str = ""
    """Code for the first piece of advice."""
    weaknesses: list[Block] = field(default_factory=list)
    gallery: Gallery | None = None
