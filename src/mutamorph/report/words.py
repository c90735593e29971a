"""Numbers and names as the page writes them."""

from math import floor, log10

from mutamorph.report.blocks import Rate


def percent(share: float) -> str:
    """Never rounds to 0% or 100% what is not."""
    distance = 100 * min(abs(share), abs(1 - abs(share)))
    if distance < 1e-9:
        return f"{share:.0%}"
    return f"{share:.{max(1, -floor(log10(distance)))}%}"


def span(rate: Rate) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}"


def with_interval(rate: Rate) -> str:
    return f"{percent(rate.value)} (95% CI {span(rate)})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clip(text: object, most: int) -> str:
    whole = str(text)
    return whole if len(whole) <= most else whole[: most - 1] + "…"
