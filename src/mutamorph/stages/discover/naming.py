"""From `x0`, `y0` and SymPy's notation to the function's own names, as people write them."""

import inspect
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.stages.discover.program import Program

_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")


def plain_names(program: Program) -> dict[str, Any]:
    """`x0`, `x1`, ... are the elements of an input, or the arguments of a large program."""
    shapes = program.arguments if program.is_large else [[]] * program.size
    names = [f"{letter}{index}" for letter in "xy" for index in range(len(shapes))]
    return _table([*names, "c"], shapes)


def own_names(program: Program) -> dict[str, Any]:
    """The parameters, those of a second input, and a free factor."""
    count = len(program.arguments)
    try:
        parameters = list(inspect.signature(program.function).parameters.values())[:count]
    except (TypeError, ValueError):
        parameters = []
    first = [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]
    if len(first) < count or {"pi", "then"} & set(first):
        first = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
    second = ["y" + name[1:] for name in first]
    if not all(re.fullmatch(r"x\d*", name) for name in first):
        second = [f"{name}{'_' * name[-1].isdigit()}2" for name in first]
    names: list[str] = []
    for name in [*first, *second, "k" if "c" in first else "c"]:
        while name in names:
            name += "_"
        names.append(name)
    return _table(names, program.arguments)


def _table(names: list[str], shapes: list[list[int]]) -> dict[str, Any]:
    starts = np.cumsum([0, *map(math.prod, shapes * 2)])[:-1].tolist()
    places = zip([*starts, -1], [*shapes, *shapes, []], strict=True)
    return {name: list(place) for name, place in zip(names, places, strict=True)}


def translation(program: Program) -> dict[str, str]:
    """For each plain name, how the function's own names say it."""
    own = own_names(program)
    texts = [
        name + (str(list(index)) if index else "")
        for name, (_, shape) in own.items()
        for index in ([()] if program.is_large else np.ndindex(*shape))
    ]
    return dict(zip(plain_names(program), texts, strict=True)) | {"E": "exp(1)"}


def domain_of(program: Program) -> str:
    ranges = []
    for name, (start, shape) in plain_names(program).items():
        if 0 <= start < program.size:
            box = program.box[start : start + math.prod(shape)]
            kind = "integer " * (start in program.integers)
            ranges.append(f"{kind}{name} in [{box.min():.15g}, {box.max():.15g}]")
    return ", ".join(ranges)


def renamed(formula: str, names: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: names.get(found[0], found[0]), formula)


def with_laws(table: pd.DataFrame) -> pd.DataFrame:
    """Version 0.1 stored no parameter names, so its tables show `x0`."""
    sources = {"law": "relation", "general_law": "general"}
    lacking = {new: old for new, old in sources.items() if new not in table and old in table}
    return table.assign(**{new: table[old].map(readable) for new, old in lacking.items()})


def readable(formula: str) -> str:
    """SymPy's notation as people write it: `if y0 >= x0 then f(y0) = f(x0)`."""
    for name, template in {"Implies(": "if {} then {}", "Eq(": "{} = {}"}.items():
        if formula.startswith(name):
            inner = formula[len(name) : -1]
            comma = next(
                index
                for index, letter in enumerate(inner)
                if letter == "," and inner.count("(", 0, index) == inner.count(")", 0, index)
            )
            return template.format(readable(inner[:comma]), readable(inner[comma + 2 :]))
    if " & " in formula:
        formula = " and ".join(part[1:-1] for part in formula.split(" & "))
    return formula.replace("**", "^").replace("Abs(", "abs(")
