"""The error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MutamorphError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for an unknown name: the closest choice, or else the first few."""
    names = list(dict.fromkeys(choices))
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from {some(names, 20)}."


def some(items: Iterable[object], most: int = 5) -> str:
    """A list short enough for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
