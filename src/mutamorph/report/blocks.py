"""What a stage hands to the page. Every string here is shown as text, never as markup."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from mutamorph.core.intervals import Rate

BLUE, ORANGE, GREY, RED = "#2563b0", "#d9820b", "#8a93a0", "#c8372d"


@dataclass(frozen=True)
class Home:
    """Where the reader finds a result: in a folder, or on what a Python call returned."""

    name: str
    is_stored: bool = True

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
    """Column names are the headings. The page shows the first rows and counts the rest."""

    rows: pd.DataFrame
    caption: str


@dataclass
class Chart:
    figure: Figure
    caption: str


@dataclass
class Pictures:
    """Encoded images (PNG or JPEG), each with its own label."""

    images: list[tuple[bytes, str]]
    caption: str


@dataclass
class Bars:
    title: str
    rates: list[tuple[str, Rate]]
    caption: str


@dataclass
class Gallery:
    """Rows of a table that `draw_gallery` made. The page shows the first of them."""

    pairs: pd.DataFrame
    total: int
    """The number of failures that they were chosen from."""


Block = Text | Code | Table | Chart | Pictures | Bars | Gallery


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
    """One to three plain sentences, for the top of the page and the terminal."""
    blocks: list[Block] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What to do next, if anything."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to doubt the findings. They stand above them."""


@dataclass
class Overview(Section):
    """A section that leads its subject's part of the page."""

    tiles: list[Tile] = field(default_factory=list)
    worst: list[Bars] = field(default_factory=list)
    gallery: Gallery | None = None
