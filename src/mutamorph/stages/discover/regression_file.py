"""Writes the pytest file that guards the relations. It needs only NumPy and pytest."""

import ast
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from mutamorph.stages.discover import calling, checking
from mutamorph.stages.discover.relation import Polynomial, Relation, symbols
from mutamorph.stages.discover.result import Discovery

_HEAD = '''"""Metamorphic relations that mutamorph found. They are tested, not proved.

Run `pytest` on this file. To test another implementation, set MUTAMORPH_FUNCTION to its
FILE.py:NAME or module:NAME. Copy the file before you edit it: a new run overwrites it.
"""

from functools import reduce
from pathlib import Path
{imports}
import importlib
import os
import runpy
import sys
import pytest

FUNCTION = os.environ.get("MUTAMORPH_FUNCTION", {function!r})
ARGUMENTS = {arguments!r}
NUMERICS = {numerics!r}

# Where each premise is at least 0, the sum of the terms compares to 0 as `sense` says. The
# tolerance is relative to the terms' size. `gaps` counts test points with no finite output.
RELATIONS = {{
{relations}}}


@pytest.fixture(scope="module")
def program():
    home, _, name = FUNCTION.rpartition(":")
    folders = [Path.cwd(), *Path(__file__).resolve().parents[:3]]
    if home.endswith(".py"):
        path = next((folder / home for folder in folders if (folder / home).exists()), Path(home))
        sys.path[:0] = map(str, [path.parent, *folders])
        names = runpy.run_path(str(path))
    else:
        sys.path += map(str, folders)
        names = vars(importlib.import_module(home))
    first, *rest = name.split(".")
    function = reduce(getattr, rest, names[first])
    caller = Caller(function, ARGUMENTS, NUMERICS["integers"], len(NUMERICS["floor"]))
    caller.try_arrays(spread_points(NUMERICS["domain"], NUMERICS["integers"], 67))
    return caller


@pytest.mark.parametrize("formula", RELATIONS)
def test_relation(program, formula):
    fields = dict(RELATIONS[formula])
    gaps = fields.pop("gaps")
    law, numerics = Law(**fields), Numerics(**NUMERICS)
    points = points_for(numerics, law.sources, GUARD_POINTS)
    point, failures = counterexample(law, program, numerics, points, gaps)
    if point is not None:
        place, observed = describe_failure(law, program, point)
        message = f"{{formula}} fails on {{failures}} points, such as {{place}}: {{observed}}"
        pytest.fail(message, pytrace=False)


# The rest is the checker, the same in every generated file.
'''


def regression_tests(found: Discovery, function: str) -> str:
    relations = map(Relation.from_json, found.relations.frame["coefficients"])
    parts = [_split(inspect.getsource(module)) for module in (calling, checking)]
    head = _HEAD.format(
        imports="\n".join(sorted({line for imports, _ in parts for line in imports})),
        function=function,
        arguments=found.notes["arguments"],
        numerics=found.notes["setting"],
        relations="".join(map(_entry, relations)),
    )
    return "\n\n".join([head, *(body for _, body in parts)])


def _split(source: str) -> tuple[list[str], str]:
    """A module's imports, and everything after them."""
    imports = [
        node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    body = "".join(source.splitlines(keepends=True)[imports[-1].end_lineno :])
    return list(map(ast.unparse, imports)), body.lstrip()


def _entry(relation: Relation) -> str:
    inputs = list(map(str, symbols(relation.size)))[: relation.size * relation.sources]
    outputs = [
        f"{'abcd'[run]}{index if relation.outputs > 1 else ''}"
        for run in range(len(relation.runs))
        for index in range(relation.outputs)
    ]
    runs = [_listed(_sum(element, inputs) for element in run) for run in relation.runs]
    fields = {
        "sources": relation.sources,
        "runs": _function(inputs, runs),
        "terms": _function(outputs, _terms(relation.claim, outputs)),
        "sense": repr(relation.sense),
        "premises": _function(inputs, [_sum(item, inputs) for item in relation.premises]),
        "tolerance": relation.tolerance,
        "gaps": relation.gaps,
    }
    lines = "".join(f"        {name}={value},\n" for name, value in fields.items())
    return f"    {relation.formula()!r}: dict(\n{lines}    ),\n"


def _terms(polynomial: Polynomial, names: Sequence[str]) -> list[str]:
    products = [
        " * ".join([repr(float(weight)), *(names[index] for index in term)])
        for term, weight in polynomial.items()
    ]
    return [item.removeprefix("1.0 * ").replace("-1.0 * ", "-") for item in products]


def _sum(polynomial: Polynomial, names: Sequence[str]) -> str:
    """In the order in which the search adds, so that the two round alike."""
    return " + ".join(reversed(_terms(polynomial, names))).replace("+ -", "- ") or "0.0"


def _listed(items: Iterable[Any]) -> str:
    return f"[{', '.join(items)}]"


def _function(names: list[str], results: list[str]) -> str:
    return f"lambda {', '.join(names)}: {_listed(results)}"
