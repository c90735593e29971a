"""The search against published identities, judged by an oracle that reads only the formulas."""

import numpy as np
import pytest
import sympy as sp

from benchmarks.discovery_oracle import count_failures, follows
from benchmarks.discovery_subjects import (
    DOMAINS,
    KNOWN,
    ON_COLUMNS,
    TRAPS,
    discover,
    formulas,
    program_for,
    program_of,
)
from benchmarks.discovery_unseen import SHAPES, draw, is_complete
from mutamorph.stages.discover.settings import AUTOMR_TYPES

WIDE = [[-10, 10]]
FEW = {"points": 2000}
LINEAR = {"types": ["2_1_1_1_1"], **FEW}


@pytest.mark.parametrize(
    "name", ["sin", "tan", "exp", "log1p", "abs", "arccosh", "floor", "round", "amax", "hypot"]
)
def test_known_relations_follow_and_none_is_false(name):
    domain, function = DOMAINS[name], ON_COLUMNS.get(name) or getattr(np, name)
    found = formulas(program_for(function, domain, **FEW))
    assert [target for target in KNOWN[name] if not follows(target, found, len(domain))] == []
    assert name not in TRAPS or not follows(TRAPS[name], found, 1)
    assert len(found) <= 12
    pole = 1e5 if name == "tan" else np.inf
    assert not any(count_failures(item, function, domain, count=5000, pole=pole) for item in found)


def test_the_oracle_can_say_no():
    assert count_failures(TRAPS["floor"], np.floor, WIDE, count=5000) > 0
    assert count_failures("Implies(y0 >= x0, f(y0) >= f(x0))", np.sin, WIDE, count=5000) > 0
    assert not follows("Eq(f(x0 + pi), f(x0))", ["Eq(f(x0 + pi), -f(x0))"], 1)
    assert not follows("Eq(f(-x0), f(x0))", ["f(-x0) >= f(x0)"], 1)


def test_sine_is_minimal_and_the_same_for_every_seed():
    outputs = {tuple(formulas(program_of("sin", **LINEAR), seed)) for seed in range(3)}
    assert outputs == {("Eq(f(-x0), -f(x0))", "Eq(f(x0 + pi), -f(x0))")}


@pytest.mark.parametrize("domain", [WIDE, [[0, 1000]], [[-0.01, 0.01]]])
def test_period_and_phase_are_exact_on_any_domain(domain):
    found = formulas(program_for(lambda x: 3 * np.sin(2.5 * x + 1) + 2, domain, **LINEAR))
    assert set(found) == {"Eq(f(-x0 - 4/5), 4 - f(x0))", "Eq(f(x0 + 2*pi/5), 4 - f(x0))"}


def test_rounding_inside_the_program_is_allowed_for_near_poles():
    program = program_for(lambda x: np.tan(42 * (x + 2.3)), [[-2.8, 0.4]], types=["2_1_1_1_1"])
    assert "Eq(f(x0 + pi/42), f(x0))" in formulas(program)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.long
def test_random_scales_and_offsets(name):
    case = draw(SHAPES[name], np.random.default_rng(len(name)))
    found = discover(program_for(case.function, case.domain, **FEW))
    assert is_complete(SHAPES[name], case, found), case.description


def test_a_family_appears_once_with_a_true_general_form():
    (relation,) = discover(program_for(lambda x: np.exp(0.3 * x), WIDE, **LINEAR))
    assert relation.relation == "Eq(f(x0 + 1), f(x0)*exp(3/10))"
    general = sp.sympify(relation.general).replace(sp.Function("f"), lambda x: sp.exp(3 * x / 10))
    assert relation.family == "shift" and "c" in relation.general and sp.simplify(general)


def test_vector_arguments_and_several_outputs():
    found = formulas(program_of("sort", **LINEAR))
    assert all(follows(target, found, 3) for target in KNOWN["sort"])
    assert follows(KNOWN["dot"][0], formulas(program_of("dot", **LINEAR)), 4)


def test_integer_elements_arrive_as_int():
    found = formulas(program_for(lambda n: range(7)[n % 7], [[0, 100]], integers=[0], **LINEAR))
    assert "Eq(f(x0 + 7), f(x0))" in found


def _ignores_second(x, _):
    return np.sin(x)


EXAMPLES = {
    **dict.fromkeys(AUTOMR_TYPES[:5], np.sin),
    **dict.fromkeys(["2_2_1_1_1", "2_3_1_1_1"], _ignores_second),
    **dict.fromkeys(["2_1_2_1_1", "2_1_3_1_1"], np.abs),
    **dict.fromkeys(["2_2_2_1_1", "2_3_3_1_1", "2_2_2_1_3", "3_1_2_1_1"], np.exp),
    **dict.fromkeys(["2_2_3_1_1", "2_3_2_1_1", "2_1_1_2_2"], np.negative),
}


@pytest.mark.parametrize("kind", [*AUTOMR_TYPES, "2_2_2_1_3", "3_1_2_1_1", "2_1_1_2_2"])
@pytest.mark.long
def test_each_type_alone_gives_true_relations_of_that_type(kind):
    function = EXAMPLES[kind]
    domain = WIDE * (2 if function is _ignores_second else 1)
    found = discover(program_for(function, domain, types=[kind], **FEW))
    assert {relation.type for relation in found} == {kind}
    assert not any(count_failures(item.relation, function, domain, count=2000) for item in found)


@pytest.mark.parametrize("function", [np.sin, np.floor])
def test_the_swarm_gives_true_relations(function):
    swarm = {"iterations": 40, "runs": 2}
    program = program_for(
        function, [[0, 20]], search="swarm", swarm=swarm, types=AUTOMR_TYPES, **FEW
    )
    found = formulas(program)
    assert found
    assert not any(count_failures(item, function, [[0, 20]], count=2000) for item in found)


@pytest.mark.parametrize(
    ("function", "domain", "expected"),
    [
        (lambda x: np.sin(x) + 1e-4 * x * x, WIDE, []),
        (lambda x: np.where(abs(x - 7.3) < 2e-3, 0, np.sin(x)), WIDE, []),
        (lambda x: np.exp(x) + np.sin(1.3 * x + 0.4), [[-0.01, 0.01]], ["2_2_2_1_1"]),
        (lambda x: np.logaddexp(0, x), [[10, 100]], ["2_2_2_1_1"]),
        (np.tanh, [[5, 20]], ["2_1_1_1_1", "2_2_2_1_1"]),
    ],
    ids=["near miss", "rare fault", "nearly linear", "asymptote", "saturated"],
)
def test_approximations_are_not_reported(function, domain, expected):
    types = ["2_1_1_1_1", "2_1_1_1_2", "2_2_2_1_1"]
    found = discover(program_for(function, domain, types=types, points=20_000))
    assert [relation.type for relation in found] == expected
