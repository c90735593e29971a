"""Seeds one fault at a time in a series, and runs the generated tests on each mutant."""

import ast
import inspect
import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pytest

from benchmarks import discovery_series
from mutamorph.core.usercode import InMemory
from mutamorph.stages.discover.regression_file import regression_tests
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.steps import discover

DOMAINS = {
    **dict.fromkeys(["sin", "cos", "tan", "exp", "asinh", "atan"], (-10, 10)),
    **dict.fromkeys(["log", "sqrt"], (0, 20)),
}
_SWAPS: dict[type, list[type]] = {
    **{ast.Add: [ast.Sub, ast.Mult], ast.Sub: [ast.Add, ast.Mult]},
    **{ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult, ast.Sub]},
    **{ast.Mod: [ast.Mult], ast.FloorDiv: [ast.Mult], ast.Pow: [ast.Mult], ast.USub: [ast.UAdd]},
    **{ast.Lt: [ast.LtE, ast.GtE], ast.LtE: [ast.Lt, ast.Gt], ast.Gt: [ast.GtE, ast.LtE]},
    ast.Eq: [ast.NotEq],
}
Function = Callable[[float], float]


class Score(NamedTuple):
    relations: int
    mutants: int
    equivalent: int
    killed: int
    false_alarms: int


def _faults(node: ast.AST) -> list[tuple[str, Any]]:
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return [("op", swap()) for swap in _SWAPS[type(node.op)]]
    if isinstance(node, ast.Compare):
        return [("ops", [swap()]) for swap in _SWAPS[type(node.ops[0])]]
    if isinstance(node, ast.Constant):
        return [("value", node.value + 1), ("value", node.value - 1)]
    return [("attr", "e")] if isinstance(node, ast.Attribute) and node.attr == "pi" else []


def mutants(function: Function) -> Iterator[Function]:
    tree = ast.parse(inspect.getsource(function))
    for place, node in enumerate(ast.walk(tree)):
        for field, value in _faults(node):
            changed = deepcopy(tree)
            setattr(list(ast.walk(changed))[place], field, value)
            names: dict[str, Any] = {"math": math}
            exec(compile(changed, "<mutant>", "exec"), names)
            yield names[function.__name__]


def score(name: str) -> Score:
    """A mutant is equivalent if it is within 1e-9 of the original on 2,001 points of the domain."""
    original, domain = getattr(discovery_series, name), [DOMAINS[name]]
    found = discover(ProgramConfig(function=InMemory.of(original), domain=domain, points=20_000), 0)
    kept = found.relations.frame
    tests: dict[str, Any] = {}
    exec(regression_tests(found, name), tests)

    def fails(function: Function) -> bool:
        try:
            for formula in tests["RELATIONS"]:
                tests["test_relation"](tests["Caller"](function, [1], [], 1), formula)
        except pytest.fail.Exception:
            return True
        return False

    def outputs(function: Function) -> np.ndarray:
        return tests["Caller"](function, [1], [], 1)(np.linspace(*domain[0], 2001)[:, None])

    everyone, expected = list(mutants(original)), outputs(original)
    faulty = [
        mutant
        for mutant in everyone
        if not np.allclose(outputs(mutant), expected, rtol=1e-9, atol=1e-9, equal_nan=True)
    ]
    correct = [original, getattr(math, name), getattr(np, name)]
    killed, false_alarms = sum(map(fails, faulty)), sum(map(fails, correct))
    return Score(len(kept), len(everyone), len(everyone) - len(faulty), killed, false_alarms)
