"""The kinds of law beyond polynomial pairs, each checked against mpmath."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

import mutamorph
from benchmarks.discovery_faults import GeneratedTests
from benchmarks.discovery_functions import EXACT, FLOATS, GROUPS
from benchmarks.discovery_oracle import holds_exactly
from benchmarks.discovery_real import discovered
from benchmarks.discovery_subjects import discover, program_for
from mutamorph.core.usercode import InMemory
from mutamorph.stages.discover import steps
from mutamorph.stages.discover.settings import ProgramConfig

NAMED = {function.name: function for function in GROUPS["named"]}
PAIRS, TRIPLES, TWO, INPUTS = "2_1_1_1_1", "3_1_1_1_1", "two_sources", "with_inputs"
EXPECTED = [
    ("sign", [TWO], "f(x0*y0) - f(x0)*f(y0)"),
    ("call", [PAIRS], "f(2*x0, 2*x1, x2, x3, x4) - 2*f(x0, x1, x2, x3, x4)"),
    ("beta", [TRIPLES], "f(x0, x1) - f(x0 + 1, x1) - f(x0, x1 + 1)"),
    ("comb", [TRIPLES], "f(x0 + 1, x1 + 1) - f(x0, x1) - f(x0, x1 + 1)"),
    ("gamma", [INPUTS], "f(x0 + 1) - x0*f(x0)"),
    ("softplus", [INPUTS], "f(x0) - f(-x0) - x0"),
    ("bessel_j", [INPUTS], "x1*(f(x0, x1) + f(x0 + 2, x1)) - 2*(x0 + 1)*f(x0 + 1, x1)"),
    ("atan", ["algebraic"], "f(x0) + f(1/x0) - pi/2"),
    ("atanh", [TWO], "f((x0 + y0)/(1 + x0*y0)) - f(x0) - f(y0)"),
    ("sec", [TWO], "f(x0)*f(y0)*(f(x0 + y0) + f(x0 - y0)) - 2*f(x0 + y0)*f(x0 - y0)"),
    ("floor", [TWO], "f(x0 + f(y0)) - f(x0) - f(y0)"),
    ("relu", [TWO], "f(x0 + y0) - f(x0) - f(y0)"),
]


def sides_differ_by(formula):
    claim = sp.sympify(formula)
    claim = claim.args[1] if isinstance(claim, sp.Implies) else claim
    return claim.lhs - claim.rhs


@pytest.mark.parametrize(("name", "types", "law"), EXPECTED, ids=[row[0] for row in EXPECTED])
def test_the_law_is_found_and_every_equality_is_true(name, types, law):
    function = NAMED[name]
    settings = {"integers": function.integers, "types": types, "points": 500}
    found = discover(program_for(function.build(FLOATS), function.domain, **settings))
    ratios = [sp.cancel(sides_differ_by(item.relation) / sp.sympify(law)) for item in found]
    assert any(ratio.is_number for ratio in ratios), [item.relation for item in found]
    exact = function.build(EXACT)
    for text in filter(None, (text for item in found for text in (item.relation, item.general))):
        assert holds_exactly(text, exact, function.domain, function.integers, count=8), text


def test_the_exact_oracle_can_say_no():
    hypot, domain = NAMED["hypot"].build(EXACT), NAMED["hypot"].domain
    assert not holds_exactly("Eq(f(c*x0, c*x1), c*f(x0, x1))", hypot, domain, [])
    assert holds_exactly("Implies(c > 0, Eq(f(c*x0, c*x1), c*f(x0, x1)))", hypot, domain, [])


@pytest.mark.parametrize(
    ("function", "domain", "general"),
    [
        (np.hypot, [[-10, 10]] * 2, "Eq(f(c*x0, c*x1), Abs(c)*f(x0, x1))"),
        (np.log, [[1, 10]], "Implies(c > 0, Eq(f(c*x0), f(x0) + log(c)))"),
        (lambda x: np.maximum(x, 0), [[-1, 1]], "Implies(c > 0, Eq(f(c*x0), c*f(x0)))"),
        (lambda x: np.clip(x, -50, 50) ** 3, [[-1, 1]], None),
    ],
)
def test_a_general_form_states_its_condition(function, domain, general):
    found = discover(program_for(function, domain, types=[PAIRS], points=500))
    printed = [sp.sympify(item.general) for item in found if item.general]
    assert printed == [sp.sympify(general)] * bool(general)


def test_a_lawless_function_has_none_and_is_guarded_by_its_values():
    function = GROUPS["lawless"][0]
    found = discovered(function, points=500)
    strength = found.notes["strength"]
    assert found.relations.frame.empty and strength["seeded_in"] == ["source"]
    assert strength["laws"] == 0 and strength["file"] == strength["faults"] > 10


def test_a_view_must_be_defined_wherever_the_function_is():
    found = discover(
        program_for(lambda x: np.maximum(3 * x, x), [[-5, 5]], types=[TWO], points=500)
    )
    assert found and not any("log" in item.relation for item in found)


@pytest.mark.parametrize(
    ("function", "settings", "laws"),
    [
        (np.sort, {"domain": [[-9, 9]] * 20}, {"f(rolled(a)) = f(a)", "f(-a) = -flipped(f(a))"}),
        (
            np.linalg.det,
            {"domain": [[-3, 3]], "arguments": [[4, 4]]},
            {"f(swapped(a)) = -f(a)", "f(transposed(a)) = f(a)", "f(second_added(a)) = f(a)"},
        ),
        (np.linalg.norm, {"domain": [[-9, 9]] * 30}, {"f(repeated(x)) = sqrt(2)*f(x)"}),
    ],
)
def test_large_arrays_have_laws_of_their_structure(function, settings, laws):
    assert laws <= set(mutamorph.discover(function, points=500, **settings).relations["law"])


@pytest.mark.parametrize(
    ("name", "bug"),
    [
        ("payment", "principal*rate/(1 - (1 + rate)**-(n - 1))"),
        ("logaddexp", "max(a, b)"),
        ("ndtr", "erfc(-x)/2"),
    ],
)
def test_the_generated_file_catches_a_bug_and_spares_another_formula(name, bug):
    function = NAMED[name]
    tests = GeneratedTests(discovered(function, types=[PAIRS], points=500))
    assert tests.fail(function.build(FLOATS, bug))
    assert not tests.fail(function.build(FLOATS, function.other))


def middle(values):
    ordered = sorted(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def test_the_mean_is_no_median():
    config = ProgramConfig(function=InMemory.of(middle), domain=[[-9, 9]] * 11, points=500)
    tests = GeneratedTests(steps.discover(config, 0))
    assert tests.fail(np.mean) and not tests.fail(np.median)


def countdown(x):
    steps = 0
    while x > 0:
        x, steps = x - 1, steps + 1
    return steps + x


def test_a_seeded_fault_that_hangs_is_stopped_and_not_counted():
    found = mutamorph.discover(countdown, [[0, 5]], types=["2_2_2_1_1"], points=500)
    assert found.strength["file"] == found.strength["faults"] > found.strength["laws"] > 0
    assert "the laws alone catch" in repr(found)


@pytest.mark.parametrize(
    ("function", "domain", "kind"),
    [(np.tanh, [[5, 20]], INPUTS), (lambda x: x * special.ndtr(x), [[-40, 40]], TWO)],
)
def test_a_tail_that_fades_into_the_rounding_is_no_law(function, domain, kind):
    assert not discover(program_for(function, domain, types=[kind], points=500))
