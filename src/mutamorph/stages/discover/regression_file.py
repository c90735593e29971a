"""Writes the pytest file that guards a program. It needs only NumPy and pytest."""

import ast
import inspect

from mutamorph.stages.discover import calling, checking, formulas, sampling
from mutamorph.stages.discover.result import Discovery
from mutamorph.stages.discover.steps import laws_of

_HEAD = '''"""Laws that mutamorph found, and values that it pinned. The laws are tested, not proved.

Run `pytest` on this file. To test another implementation, set MUTAMORPH_FUNCTION to its
FILE.py:NAME or module:NAME. Copy the file before you edit it: a new run overwrites it.
"""

from pathlib import Path
{imports}
import importlib
import os
import runpy
import sys
import pytest

ORIGINAL = {function!r}
FUNCTION = os.environ.get("MUTAMORPH_FUNCTION", ORIGINAL)
HELPERS = {helpers!r}
ARGUMENTS, SHAPE = {shapes!r}
NUMERICS = {numerics!r}

# A law may miss by `tolerance` times the size of its terms. `gaps` counts the test points on which
# the original gave no finite number.
RELATIONS = {{
{relations}}}

# Each row holds an input, the original's outputs, and how far another's may lie from them.
VALUES = [
{values}]


def load(reference):
    home, _, name = reference.rpartition(":")
    folders = [Path.cwd(), *Path(__file__).resolve().parents[:3]]
    if home.endswith(".py"):
        path = next((folder / home for folder in folders if (folder / home).exists()), Path(home))
        sys.path[:0] = map(str, [path.parent, *folders])
        names = runpy.run_path(str(path))
    else:
        sys.path += map(str, folders)
        names = vars(importlib.import_module(home))
    first, *rest = name.split(".")
    return reduce(getattr, rest, names[first])


@pytest.fixture(scope="module")
def program():
    caller = Caller(load(FUNCTION), ARGUMENTS, NUMERICS["integers"], SHAPE)
    caller.try_arrays(spread_points(NUMERICS["domain"], NUMERICS["integers"], 67))
    caller.helpers = {{name: load(ORIGINAL.rpartition(":")[0] + ":" + name) for name in HELPERS}}
    return caller


def test_values(program):
    numerics = Numerics(**NUMERICS)
    names = list(numerics.names)[: len(ARGUMENTS)]
    for point, expected, allowed in VALUES:
        outputs = program(np.array([point]))[0]
        if not (abs(outputs - expected) <= allowed).all():
            at = place(np.array(point), numerics, names)
            pytest.fail(f"At {{at}} it gives {{outputs.tolist()}}, not {{expected}}", pytrace=False)
{test_relation}

# The rest is the checker, the same in every generated file.
'''
_TEST_RELATION = """

@pytest.mark.parametrize("formula", RELATIONS)
def test_relation(program, formula):
    law, numerics = Law(formula, **RELATIONS[formula]), Numerics(**NUMERICS)
    failures, point, observed, _ = outcome(law, program, numerics, law.points(numerics))
    if failures:
        message = f"{formula} fails on {failures} points, such as {point}: {observed}"
        pytest.fail(message, pytrace=False)
"""


def regression_tests(found: Discovery, function: str) -> str:
    modules = (calling, sampling, formulas, checking)
    parts = [_split(inspect.getsource(module)) for module in modules]
    imports = {line for lines, _ in parts for line in lines if "mutamorph" not in line}
    laws = {
        formula: {"tolerance": tolerance, "gaps": gaps} | ({"floor": floor} if floor < 1 else {})
        for formula, tolerance, gaps, floor in laws_of(found).values()
    }
    head = _HEAD.format(
        imports="\n".join(sorted(imports)),
        function=function,
        helpers=found.notes["helpers"],
        shapes=found.notes["shapes"],
        numerics=found.notes["setting"],
        relations="".join(f"    {formula!r}: {fields},\n" for formula, fields in laws.items()),
        values="".join(f"    {tuple(row)},\n" for row in found.notes["pins"]),
        test_relation=_TEST_RELATION * bool(laws),
    )
    return "\n\n".join([head, *(body for _, body in parts)])


def _split(source: str) -> tuple[list[str], str]:
    """A module's imports, and everything after them."""
    imports = [
        node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    body = "".join(source.splitlines(keepends=True)[imports[-1].end_lineno :])
    return list(map(ast.unparse, imports)), body.lstrip()
