"""Numbers and names as the report and the gate write them."""

from collections.abc import Sequence
from math import floor, log10
from typing import Any

from mutamorph.core.intervals import Rate


def percent(share: float) -> str:
    """Never rounds to 0% or 100% what is not."""
    distance = 100 * min(abs(share), abs(1 - abs(share)))
    if distance < 1e-9:
        return f"{share:.0%}"
    return f"{share:.{max(1, -floor(log10(distance)))}%}"


def whole_percent(share: float, limit: float) -> str:
    """For where there is little room. Beside its limit, a share keeps its decimals."""
    is_plain = 0.01 <= share <= 0.99 and abs(share - limit) > 0.005
    return f"{share:.0%}" if is_plain else percent(share)


def listed(names: Sequence[str], most: int = 15) -> str:
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def span(rate: Rate) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}"


def with_interval(rate: Rate) -> str:
    return f"{percent(rate.value)} (95% CI {span(rate)})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: object, most: int) -> str:
    whole = str(text)
    return whole if len(whole) <= most else whole[: most - 1] + "…"


def clean_score(clean: dict[str, Any]) -> str:
    return percent(clean["value"]) if clean["metric"] == "accuracy" else f"{clean['value']:.3g}"


def printable(line: str) -> str:
    """A name must not move the terminal's cursor or start a line of its own."""
    return "".join(letter if letter.isprintable() else " " for letter in line)
