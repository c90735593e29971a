"""Charts and pictures as data addresses, so that the page needs no other file."""

import io
import warnings
from base64 import b64encode
from contextlib import AbstractContextManager
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from mutamorph.report.blocks import BLUE, GREY, ORANGE, RED

_LARGEST_SVG = 150_000
_INK, _LINE = "#3b4554", "#b9c0ca"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": _INK,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREY, RED, "#2e8b6a", "#7b5ab8"]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _LINE,
    "axes.labelcolor": _INK,
    "axes.titlesize": 10.5,
    "xtick.color": _LINE,
    "ytick.color": _LINE,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mutamorph",
}


def chart_style() -> AbstractContextManager[None]:
    return rc_context(_STYLE)


def chart_address(figure: Figure) -> str:
    """SVG, unless the chart has so many marks that pixels are smaller."""
    drawn = io.BytesIO()
    with warnings.catch_warnings():
        # The browser sets the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    if drawn.tell() <= _LARGEST_SVG:
        return _address(drawn.getvalue(), "image/svg+xml")
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=150)
    return _address(drawn.getvalue(), "image/png")


def picture_address(encoded: bytes) -> str:
    return _address(encoded, "image/png" if encoded.startswith(b"\x89PNG") else "image/jpeg")


def picture_size(encoded: bytes) -> tuple[int, int]:
    with Image.open(io.BytesIO(encoded)) as image:
        return image.size


def csv_address(text: str) -> str:
    return _address(text.encode(), "text/csv;charset=utf-8")


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
