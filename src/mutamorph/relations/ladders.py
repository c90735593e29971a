"""A ladder is one relation at several levels, which are named `FAMILY@1`, `FAMILY@2` and so on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import factorial
from typing import Any, get_args, get_origin

from mutamorph.relations.kinds import Custom, Relation, family_of


def each_level(written: dict[str, Any], parameters: type[Relation]) -> list[dict[str, Any]]:
    """A relation as written, once for each level. One that is no ladder stays as it is."""
    steps = written.get("levels") or {}
    if not isinstance(steps, dict) or not all(map(_is_list, steps.values())):
        raise ValueError("`levels` maps a parameter to its values, as in {amount: [1, 2, 4]}")
    if parameters is not Custom:
        steps = {
            key: own for key, own in written.items() if _is_ladder(parameters, key, own)
        } | steps
    if not steps:
        return [written]
    lengths = {key: len(values) for key, values in steps.items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        found = " and ".join(f"`{key}` has {length}" for key, length in lengths.items())
        raise ValueError(f"each list of a ladder needs one value for each level, but {found}")
    varies = max(steps, key=lambda key: any(value != steps[key][0] for value in steps[key]))
    levels = []
    for level, values in enumerate(zip(*steps.values(), strict=True), 1):
        own = dict(zip(steps, values, strict=True))
        if parameters is Custom:
            fixed = written.get("arguments", {})
            own = {"arguments": fixed | own if isinstance(fixed, dict) else fixed}
        if "name" in written:
            own["name"] = f"{written['name']}@{level}"
        levels.append(written | own | {"varies": varies, "levels": None})
    return levels


def composite_counts(names: Iterable[str], strength: int) -> list[int]:
    """How many orderings there are of 1, 2, ... relations, of which no two share a family."""
    sizes = Counter(map(family_of, names)).values()
    sets = [1] + [0] * min(strength, len(sizes))
    for size in sizes:
        for length in range(len(sets) - 1, 0, -1):
            sets[length] += size * sets[length - 1]
    return [count * factorial(length) for length, count in enumerate(sets)][1:]


def training_chances(names: Sequence[str], weak: Sequence[str] | None = None) -> list[float]:
    """Of no relation, and then of each. A ladder counts once, whatever its number of levels.

    If only some of the relations are `weak`, all others together count once.
    """
    groups = [family_of(name) if weak is None or name in weak else "" for name in names]
    sizes = Counter(groups)
    return [1 / (len(sizes) + 1) / size for size in (1, *(sizes[group] for group in groups))]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def _is_ladder(parameters: type[Relation], key: str, value: Any) -> bool:
    """A parameter that takes a list itself makes a ladder only under `levels`."""
    field = None if key in Relation.model_fields else parameters.model_fields.get(key)
    return field is not None and _is_list(value) and not _takes_list(field.annotation)


def _takes_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(_takes_list, get_args(annotation)))
