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
from mutamorph.stages.discover.result import Discovery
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
    **{ast.Eq: [ast.NotEq], ast.GtE: [ast.Gt, ast.Lt]},
}
_MIX_UPS = {"sin": "cos", "cos": "sin", "tan": "tanh", "tanh": "tan", "cosh": "sinh"}
_MIX_UPS |= {"exp": "expm1", "expm1": "exp", "log": "log1p", "log1p": "log", "erf": "erfc"}
_MIX_UPS |= {"erfc": "erf", "floor": "ceil", "ceil": "floor", "min": "max", "max": "min"}
_MIX_UPS |= {"asin": "acos", "acos": "asin", "asinh": "sinh", "gamma": "lgamma", "lgamma": "gamma"}
Function = Callable[..., float]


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
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _MIX_UPS:
        return [("func", ast.copy_location(ast.Name(_MIX_UPS[node.func.id], ast.Load()), node))]
    return [("attr", "e")] if isinstance(node, ast.Attribute) and node.attr == "pi" else []


def mutants(source: str, names: dict[str, Any]) -> Iterator[Function]:
    tree = ast.parse(source)
    for place, node in enumerate(ast.walk(tree)):
        for field, value in _faults(node):
            changed, scope = deepcopy(tree), dict(names)
            setattr(list(ast.walk(changed))[place], field, value)
            exec(compile(changed, "<mutant>", "exec"), scope)
            yield scope[vars(tree.body[0])["name"]]


class GeneratedTests:
    """Runs a generated file's own test functions on any implementation."""

    def __init__(self, found: Discovery) -> None:
        self.names: dict[str, Any] = {}
        exec(regression_tests(found, "unused:name"), self.names)

    def caller(self, function: Function) -> Any:
        names = self.names
        return names["Caller"](
            function, names["ARGUMENTS"], names["NUMERICS"]["integers"], names["SHAPE"]
        )

    def fail(self, function: Function, *, values: bool = True) -> bool:
        try:
            if values:
                self.names["test_values"](self.caller(function))
            for formula in self.names["RELATIONS"]:
                self.names["test_relation"](self.caller(function), formula)
        except pytest.fail.Exception:
            return True
        return False

    def faulty(self, original: Function, changed: list[Function]) -> list[Function]:
        """Those that differ from the original by over 1e-9 on one of 2,001 points."""
        domain, integers = (self.names["NUMERICS"][key] for key in ("domain", "integers"))
        points = np.linspace(*np.transpose(domain), 2001)
        points = np.random.default_rng(0).permuted(points, axis=0)
        points[:, integers] = points[:, integers].round()
        expected = self.caller(original)(points)
        return [
            item
            for item in changed
            if not np.allclose(self.caller(item)(points), expected, 1e-9, 1e-9, equal_nan=True)
        ]


def score(name: str) -> Score:
    original, domain = getattr(discovery_series, name), [DOMAINS[name]]
    found = discover(ProgramConfig(function=InMemory.of(original), domain=domain, points=20_000), 0)
    tests, everyone = (
        GeneratedTests(found),
        list(mutants(inspect.getsource(original), vars(discovery_series))),
    )
    faulty = tests.faulty(original, everyone)
    correct = [original, getattr(math, name), getattr(np, name)]
    killed, false_alarms = sum(map(tests.fail, faulty)), sum(map(tests.fail, correct))
    relations = len(found.relations.frame)
    return Score(relations, len(everyone), len(everyone) - len(faulty), killed, false_alarms)
