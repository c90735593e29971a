"""What a stage hands to the page. Every string here is shown as text, never as markup."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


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


Block = Text | Code | Table | Chart | Pictures


@dataclass
class Section:
    title: str
    findings: list[str]
    """One to three plain sentences, for the top of the page and the terminal."""
    blocks: list[Block] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What to do next, if anything."""
