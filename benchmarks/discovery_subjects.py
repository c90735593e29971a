"""AutoMR's 29 NumPy subjects, with the relations that each is known to obey."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mutamorph.core.usercode import InMemory
from mutamorph.stages.discover.filtering import confirmed
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import Statement
from mutamorph.stages.discover.search import search
from mutamorph.stages.discover.settings import ProgramConfig

_WIDE, _POSITIVE, _SMALL, _UNIT = [[-10, 10]], [[0, 20]], [[-5, 5]], [[-1, 1]]
DOMAINS = {
    **dict.fromkeys(["sin", "cos", "tan", "exp", "log", "log10", "log1p", "sqrt"], _POSITIVE),
    **dict.fromkeys(["abs", "arctan", "arcsinh", "floor", "ceil", "round"], _WIDE),
    **dict.fromkeys(["sinh", "cosh", "tanh"], _SMALL),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], _UNIT),
    "arccosh": [[1, 20]],
    **dict.fromkeys(["amax", "amin", "hypot"], _WIDE * 2),
    "arctan2": [[1, 20]] * 2,
    "power": [[1, 5]] * 2,
    "sort": _POSITIVE * 3,
    **dict.fromkeys(["dot", "array_equal"], _POSITIVE * 4),
}
ON_COLUMNS: dict[str, Callable[..., Any]] = {
    "amax": np.maximum,
    "amin": np.minimum,
    "sort": lambda *columns: np.sort(columns, axis=0),
    "dot": lambda a, b, c, d: a * c + b * d,
    "array_equal": lambda a, b, c, d: 1.0 * (a == c) * (b == d),
}
"""The subjects that take vectors, rewritten to take a column of values for each element."""

_ODD, _EVEN = "Eq(f(-x0), -f(x0))", "Eq(f(-x0), f(x0))"
_UP, _DOWN = "Implies(y0 >= x0, f(y0) >= f(x0))", "Implies(y0 >= x0, f(y0) <= f(x0))"
_WAVE = [
    "Eq(f(x0 + pi), -f(x0))",
    ("Eq(f(x0 + 2*pi), f(x0))", "x0 + pi"),
    "Eq(f(x0)**2 + f(x0 + pi/2)**2, 1)",
]
_CHEBYSHEV = [_EVEN, "Eq(f(2*x0), 2*f(x0)**2 - 1)", "Eq(f(3*x0), 4*f(x0)**3 - 3*f(x0))"]
_LOG = ["Eq(f(x0**2), 2*f(x0))", "Eq(f(x0*y0), f(x0) + f(y0))", _UP]
_STEP = ["Eq(f(x0 + 1), f(x0) + 1)", _UP]
_SWAP, _DOUBLE = "Eq(f(x1, x0), f(x0, x1))", "Eq(f(2*x0, 2*x1), 2*f(x0, x1))"
_EXTREME = [
    *(_SWAP, _DOUBLE, "Eq(f(x0 + 1, x1 + 1), f(x0, x1) + 1)"),
    ("f(x0 + 1, x1) >= f(x0, x1)", "x0, x1, x0 + 1, x1"),
    ("f(x0 - 1, x1 - 2) <= f(x0, x1) - 1", "x0 - 1, x1 - 2, x0 - 1, x1 - 1", "x0 - 1, x1 - 1"),
]
KNOWN: dict[str, list[Any]] = {
    "sin": [
        *(_ODD, *_WAVE, "Eq(f(2*x0 + pi/2), 1 - 2*f(x0)**2)", "Eq(f(3*x0), 3*f(x0) - 4*f(x0)**3)"),
        ("Eq(f(2*x0), 2*f(x0)*f(pi/2 - x0))", "x0 - pi/2"),
    ],
    "cos": [*_CHEBYSHEV, *_WAVE, "Eq(f(x0 + y0) + f(x0 - y0), 2*f(x0)*f(y0))"],
    "tan": [
        *(_ODD, "Eq(f(x0 + pi), f(x0))", "Eq(f(x0)*f(x0 + pi/2), -1)"),
        "Eq(f(2*x0)*(1 - f(x0)**2), 2*f(x0))",
        "Eq(f(x0 + y0)*(1 - f(x0)*f(y0)), f(x0) + f(y0))",
    ],
    "exp": [
        *("Eq(f(x0 + 1), E*f(x0))", "Eq(f(x0)*f(-x0), 1)", "Eq(f(2*x0), f(x0)**2)"),
        *("Eq(f(3*x0), f(x0)**3)", "Eq(f(x0 + y0), f(x0)*f(y0))", _UP),
    ],
    "log": ["Eq(f(2*x0), f(x0) + log(2))", *_LOG],
    "log10": ["Eq(f(2*x0), f(x0) + log(2, 10))", *_LOG],
    "log1p": ["Eq(f(2*x0 + 1), f(x0) + log(2))", "Eq(f(x0**2 + 2*x0), 2*f(x0))", _UP],
    "sqrt": ["Eq(f(2*x0), sqrt(2)*f(x0))", "Eq(f(x0 + 1)**2, f(x0)**2 + 1)", _UP],
    "abs": [_EVEN, "Eq(f(2*x0), 2*f(x0))", "f(x0 + 1) <= f(x0) + 1"],
    "sinh": [_ODD, _UP, "Eq(f(3*x0), 3*f(x0) + 4*f(x0)**3)"],
    "tanh": [_ODD, _UP, "Eq(f(2*x0)*(1 + f(x0)**2), 2*f(x0))"],
    "cosh": _CHEBYSHEV,
    **{name: [_ODD, _UP] for name in ("arcsin", "arctanh", "arctan")},
    "arcsinh": [_ODD, _UP, "Eq(f(4*x0**3 + 3*x0), 3*f(x0))"],
    "arccos": ["Eq(f(-x0) + f(x0), pi)", _DOWN],
    "arccosh": ["Eq(f(2*x0**2 - 1), 2*f(x0))", _UP],
    "floor": [*_STEP, "Eq(f(2*x0), f(x0) + f(x0 + 1/2))"],
    "ceil": [*_STEP, "Eq(f(2*x0), f(x0) + f(x0 - 1/2))"],
    "round": [_ODD, "Eq(f(x0 + 2), f(x0) + 2)", _UP],
    "amax": _EXTREME,
    "amin": _EXTREME,
    "hypot": [
        *(_SWAP, _DOUBLE, "Eq(f(-x0, x1), f(x0, x1))"),
        "Eq(f(x0 + x1, x0 - x1), sqrt(2)*f(x0, x1))",
    ],
    "arctan2": [
        *("Eq(f(2*x0, 2*x1), f(x0, x1))", "Eq(f(-x0, x1), -f(x0, x1))"),
        "Eq(f(x0, x1) + f(x1, x0), pi/2)",
    ],
    "power": [
        *("Eq(f(x0, 2*x1), f(x0, x1)**2)", "Eq(f(x0, -x1)*f(x0, x1), 1)"),
        "Eq(f(x0**2, x1), f(x0, x1)**2)",
    ],
    "sort": [
        formula
        for k in range(3)
        for formula in (
            f"Eq(f{k}(x1, x0, x2), f{k}(x0, x1, x2))",
            (f"Eq(f{k}(x1, x2, x0), f{k}(x0, x1, x2))", "x1, x0, x2"),
            f"Eq(f{k}(x0 + 1, x1 + 1, x2 + 1), f{k}(x0, x1, x2) + 1)",
            f"Eq(f{k}(-x0, -x1, -x2), -f{2 - k}(x0, x1, x2))",
        )
    ],
    "dot": [
        ("Eq(f(x2, x3, x0, x1), f(x0, x1, x2, x3))", "x0, x3, x2, x1"),
        "Eq(f(2*x0, 2*x1, x2, x3), 2*f(x0, x1, x2, x3))",
    ],
    "array_equal": [("Eq(f(x2, x3, x0, x1), f(x0, x1, x2, x3))", "x0, x3, x2, x1")],
}
"""A tuple also names the inputs at which reported relations may be applied to derive it."""
TRAPS = {"floor": "Eq(f(-x0) + f(x0), -1)", "round": "Eq(f(x0 + 1), f(x0) + 1)"}
"""False at integers and at halves, although random points never refute them."""


def program_of(name: str, **options: Any) -> Program:
    arguments = [2, 2] if len(DOMAINS[name]) == 4 else None
    domain = DOMAINS[name]
    return Program(
        ProgramConfig(function=f"numpy:{name}", domain=domain, arguments=arguments, **options)
    )


def program_for(function: Callable[..., Any], domain: Any, **options: Any) -> Program:
    return Program(ProgramConfig(function=InMemory.of(function), domain=domain, **options))


def discover(program: Program, seed: int = 0) -> list[Statement]:
    """Search, filter and reduction, in this process."""
    relations, statements, survey = search(program, seed)
    return confirmed(relations, statements, program, survey, seed)


def formulas(program: Program, seed: int = 0) -> list[str]:
    return [statement.relation for statement in discover(program, seed)]
