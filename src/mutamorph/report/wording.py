"""Relations in the reader's words: "rotation 15°" for `rotation@3`."""

from collections.abc import Sequence
from typing import Any

from mutamorph.core.words import clip
from mutamorph.relations.kinds import Custom, Relation

_UNITS = {"degrees": "{:g}°", "factor": "\N{MULTIPLICATION SIGN}{:g}"}


def value_text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else clip(value, 40)


def amount(relation: Relation, parameter: str) -> str:
    """A parameter with its unit, or else with its name."""
    value = relation.parameters[parameter]
    if parameter in _UNITS and isinstance(value, int | float) and not isinstance(relation, Custom):
        return _UNITS[parameter].format(value)
    return f"{parameter} {value_text(value)}"


def change_words(name: str, use: Sequence[Relation]) -> str:
    """A level always has its amount, and another relation if it stands alone and has just one."""
    known, steps, words = {relation.name: relation for relation in use}, name.split("+"), []
    for relation in map(known.__getitem__, steps):
        numbers = [key for key, own in relation.parameters.items() if type(own) in (int, float)]
        shown = relation.varies or (numbers[0] if len(numbers) == len(steps) == 1 else None)
        words.append(f"{relation.family} {amount(relation, shown)}" if shown else relation.family)
    return " + ".join(words)


def families(use: Sequence[Relation]) -> dict[str, list[Relation]]:
    """Each ladder's levels, mildest first. A relation outside a ladder is its own only level."""
    found: dict[str, list[Relation]] = {}
    for relation in use:
        found.setdefault(relation.family, []).append(relation)
    return {name: sorted(own, key=lambda relation: relation.level) for name, own in found.items()}


def as_written(levels: Sequence[Relation]) -> dict[str, Any]:
    """The parameters of one family, with a list for each that its ladder varies."""
    written = {}
    for key, first in levels[0].parameters.items():
        values = [level.parameters[key] for level in levels]
        is_varied = key == levels[0].varies or any(value != first for value in values)
        if is_varied or first is not None:
            written[key] = values if is_varied else first
    return written
