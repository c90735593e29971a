"""Noisy, partial, hanging and mistaken programs."""

import math
from textwrap import dedent

import numpy as np
import pytest

from benchmarks.discovery_subjects import discover, program_for
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover import steps
from mutamorph.stages.discover.settings import ProgramConfig

LINEAR = {"types": ["2_1_1_1_1"], "points": 2000}
HALF_PERIOD = "Eq(f(x0 + pi), -f(x0))"


def taylor(x, terms):
    return sum((-1) ** k * x ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(terms))


def tolerances(function, domain):
    found = discover(program_for(function, domain, **LINEAR))
    return {relation.relation: relation.tolerance for relation in found}


@pytest.mark.parametrize(
    ("function", "least", "most"),
    [
        (math.sin, 0, 1e-12),
        (lambda x: np.sin(np.float32(x)), 1e-7, 1e-5),
        (lambda x: taylor((x + math.pi) % math.tau - math.pi, 9), 1e-8, 1e-6),
    ],
    ids=["float64", "float32", "series"],
)
def test_the_tolerance_follows_the_program(function, least, most):
    assert least <= tolerances(function, [[-10, 10]])[HALF_PERIOD] <= most


def test_a_series_without_range_reduction_gets_a_premise():
    (shift,) = [item for item in tolerances(lambda x: taylor(x, 9), [[-3, 3]]) if "pi" in item]
    assert shift == f"Implies(x0 <= 3 - pi, {HALF_PERIOD})"


def test_stay_inside_never_calls_outside():
    seen = []

    def recorded(x):
        seen.append(math.fabs(x))
        return math.sin(x)

    assert discover(program_for(recorded, [[-10, 10]], stay_inside=True, **LINEAR))
    assert max(seen) <= 10


def test_a_function_that_only_seems_to_take_arrays_is_called_point_by_point():
    program = program_for(lambda x: x / np.sum(np.abs(x) + 1), [[-1, 1]])
    assert program(np.array([[1.0], [3.0]])).ravel().tolist() == [0.5, 0.75]


@pytest.fixture
def search(tmp_path):
    def run(body, **options):
        (tmp_path / "mine.py").write_text("import math, os, random\n" + dedent(body))
        written = {"function": f"{tmp_path}/mine.py:f", "domain": [[0, 10]], "timeout": 0.3}
        found = steps.discover(ProgramConfig(**written | LINEAR | options), 0)
        return list(found.relations.frame["relation"]), found.notes

    return run


def test_exceptions_on_part_of_the_domain_are_reported(search):
    relations, notes = search("f = lambda x: math.sqrt(x)", domain=[[-10, 10]])
    assert relations[0] == "Eq(f(2*x0), sqrt(2)*f(x0))"
    assert "raises ValueError" in notes["warnings"][0] and "50.0%" in notes["warnings"][0]


def test_a_hang_outside_the_domain_confines_the_search(search):
    relations, notes = search("""
        def f(x):
            while x < 0:
                pass
            return math.sqrt(x)
    """)
    assert relations[0] == "Implies(2*x0 <= 10, Eq(f(2*x0), sqrt(2)*f(x0)))"
    assert "stopped after 0.3 s" in notes["warnings"][0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("f = lambda x: sum(range(10**18)) if x > 9 else x", r"stopped after 0.3 s .* at \(9\."),
        ("f = lambda x: os._exit(3)", r"crashed \(exit code 3\)"),
        ("f = lambda x: random.random()", "two results for one input"),
        ("f = lambda x, y: x", "gave no number.*TypeError"),
        ("f = lambda x: None", "it returned None"),
        ("f = lambda x: [x] * 300", "the limit is 256"),
        ("f = 3", "not a function"),
    ],
)
def test_unusable_functions_get_a_short_error(search, body, message):
    with pytest.raises(MutamorphError, match=message):
        search(body)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"domain": [-1, 1]}, r"one \[low, high\] for each"),
        ({"domain": [[1, -1]]}, "lower bound first"),
        ({"types": ["4_1_1_1_1"]}, "not a relation type"),
        ({"integers": [1]}, "positions 0 to 0"),
        ({"arguments": [3], "domain": [[0, 1]] * 2}, "add up to 2"),
    ],
)
def test_bad_settings_name_the_remedy(changes, message):
    with pytest.raises(MutamorphError, match=message):
        parse(ProgramConfig, {"function": "math:sin", "domain": [[0, 1]]} | changes)


def test_an_unquoted_type_survives_yaml():
    assert ProgramConfig(function="a:b", domain=[[0, 1]], types=[2_1_1_1_2]).types == ["2_1_1_1_2"]
