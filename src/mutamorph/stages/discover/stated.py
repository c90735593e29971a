"""The laws that a user states. They are parsed as formulas, and never run as Python."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import load_object
from mutamorph.core.words import clip
from mutamorph.stages.discover import naming
from mutamorph.stages.discover.checking import Law, Runs, errors, is_gap, meeting, outcome
from mutamorph.stages.discover.formulas import ARRAY_FUNCTIONS, FUNCTIONS, parse
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.sampling import Numerics

_CALLED = re.compile(r"(?<![\w.])([^\W\d]\w*)\s*\(")
_TOO_DEEP = (RecursionError, MemoryError)


def helpers(reference: str, names: Iterable[str]) -> dict[str, Callable[..., Any]]:
    """Those of the names that are functions defined beside this one. Imported ones do not count."""
    function = load_object(reference)
    scope: dict[str, Any] = getattr(function, "__globals__", {})
    return {
        name: scope[name]
        for name in names
        if name in scope and scope[name] is not function
        if id(getattr(scope[name], "__globals__", None)) == id(scope)
    }


def read(program: Program) -> list[str]:
    """The laws with `f` for the function and its own names for the rest, or a short error."""
    own, plain = naming.own_names(program), naming.translation(program)
    plain = {name: text for name, text in plain.items() if name not in own and name != "E"}
    itself = program.config.function.rpartition(":")[2].rpartition(".")[2]
    laws = []
    for text in program.config.laws:
        called = set(_CALLED.findall(text))
        uses_f = any(re.fullmatch(r"f\d*", name) for name in called)
        law = naming.renamed(" ".join(text.split()), plain)
        # In `f(x) = exp(x)` the right side is ours, even if the function is called exp.
        if not (uses_f and itself in FUNCTIONS | ARRAY_FUNCTIONS):
            law = _CALLED.sub(lambda found: "f(" if found[1] == itself else found[0], law)
        program.helpers |= helpers(program.config.function, called - {itself, "f"})
        try:
            _try_out(law, program, own)
        except (SyntaxError, ValueError, TypeError, IndexError, ArithmeticError, *_TOO_DEEP) as e:
            cause = e.msg if isinstance(e, SyntaxError) else e
            raise MutamorphError(
                f"laws: '{clip(text, 120)}' cannot be read: {clip(cause, 150)}. Write a comparison "
                f"such as f(-x) = -f(x), over {', '.join(own)}."
            ) from None
        laws.append(law)
    return list(dict.fromkeys(laws))


def _try_out(law: str, program: Program, names: dict[str, Any]) -> None:
    numerics = Numerics(program.config.domain, program.integers, [0.0], 0, [], names)
    # Without points nothing is called, but every mistake in the text shows.
    condition, claim = parse(law)
    runs = Runs(program, numerics, np.empty((0, 2 * program.size + 1)))
    with np.errstate(all="ignore"):
        runs.holds(claim)
        if not any(key[0] == "f" for key in runs.made):
            raise ValueError("it never calls the function, f")
        if condition:
            runs.holds(condition)


def tested(law: Law, program: Program, numerics: Numerics, error: float) -> dict[str, Any]:
    """A row of the table of laws. Near 0, only the program's measured `error` is excused."""
    law = law._replace(floor=error / law.tolerance)
    guard = meeting(law, program, numerics, law.points(numerics))
    gaps = int(is_gap(errors(law, program, numerics, guard)).sum())
    points = law.points(numerics, max(program.config.points, 5000))
    found = outcome(law._replace(gaps=len(points)), program, numerics, points)
    undefined = len(meeting(law, program, numerics, points)) - found.points
    has_evidence = found.points > undefined and gaps <= 0.05 * len(guard)
    row = {"law": law.formula, "holds": has_evidence and not found.failures, "undefined": undefined}
    return row | found._asdict() | {"tolerance": law.tolerance, "floor": law.floor, "gaps": gaps}
