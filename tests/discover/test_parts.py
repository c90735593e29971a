"""Constants, consequences and counterexamples, each against a plain calculation."""

import math

import numpy as np
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.discovery_faults import score
from benchmarks.discovery_subjects import program_for
from mutamorph.stages.discover.checking import outcome
from mutamorph.stages.discover.closure import Closure
from mutamorph.stages.discover.constants import UNNAMED, recognise
from mutamorph.stages.discover.implication import is_implied
from mutamorph.stages.discover.naming import readable
from mutamorph.stages.discover.relation import Relation, run_from, source
from mutamorph.stages.discover.sampling import Numerics

NUMERICS = Numerics([[-10, 10]], [], [1.0], 2.2e-16, [0.0], {"x0": [0, []]})


def pair(offset, slope, claim, sense="="):
    return Relation([source(1), run_from([[offset, slope]])], 1, claim, sense, tolerance=1e-12)


ODD = pair(0, -1, {(0,): 1.0, (1,): 1.0})
HALF_PERIOD = pair(math.pi, 1, {(0,): 1.0, (1,): 1.0})


@given(st.integers(-40, 40), st.integers(1, 40), st.sampled_from([1, sp.pi, sp.log(2), sp.sqrt(2)]))
def test_closed_forms_are_recovered(top, bottom, factor):
    truth = sp.Rational(top, bottom) * factor
    assert recognise(float(truth) + 3e-14, 1e-13).build() == truth


@given(st.floats(-1e12, 1e12, allow_subnormal=False), st.floats(1e-14, 1e-3))
def test_a_constant_prints_as_its_value(value, share):
    constant = recognise(value, share * abs(value))
    assert abs(constant.value - value) <= max(share, 1e-14) * abs(value)
    assert math.isclose(float(constant.build()), constant.value, rel_tol=1e-13)


def test_arbitrary_numbers_are_seldom_named():
    values = np.random.default_rng(0).uniform(0.1, 10, 300)
    assert sum(recognise(value, 1e-12).cost < UNNAMED for value in values) <= 1


@given(st.integers(-500, 500), st.sampled_from([1, -1]))
def test_the_closure_is_the_group_that_the_relations_generate(turns, slope):
    closure = Closure(np.ones(1))
    closure.add([ODD])
    closure.add([HALF_PERIOD])
    assert closure.covers(run_from([[turns * math.pi, slope]]))
    assert not closure.covers(run_from([[(turns + 0.5) * math.pi, slope]]))
    assert not closure.covers(run_from([[turns * math.pi, 2 * slope]]))


def test_z3_chains_an_equality_with_an_inequality():
    even = pair(0, -1, {(0,): -1.0, (1,): 1.0})
    upper = pair(1, 1, {(): -1.0, (0,): -1.0, (1,): 1.0}, "<=")
    lower = pair(1, 1, {(): 1.0, (0,): -1.0, (1,): 1.0}, ">=")
    box = np.array(NUMERICS.domain)
    assert is_implied(lower, [even, upper], box)
    assert not is_implied(lower, [upper], box)
    assert not is_implied(lower, [ODD, upper], box)


def test_the_counterexample_is_the_simplest():
    def first_failure(function):
        program, law = program_for(function, NUMERICS.domain), ODD.law()
        return outcome(law, program, NUMERICS, law.points(NUMERICS)).counterexample

    assert first_failure(np.sin) == ""
    assert first_failure(lambda x: x + (2.5 < x < 6)) == "x0 = 3.0"
    assert first_failure(lambda x: x + (4.12 < x < 4.19)) == "x0 = 4.13"
    assert first_failure(lambda x: x * x / x) == "x0 = 0.0"


def test_generated_tests_kill_seeded_faults():
    result = score("exp")
    assert result.killed >= 0.8 * (result.mutants - result.equivalent) > 15
    assert result.false_alarms == 0


def test_formulas_are_shown_as_people_write_them():
    formula = "Implies((y0 >= x0) & (y1 >= x1), Eq(f(y0, y1)**2, f(x0, x1)))"
    assert readable(formula) == "if y0 >= x0 and y1 >= x1 then f(y0, y1)^2 = f(x0, x1)"
