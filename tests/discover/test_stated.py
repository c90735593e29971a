"""The laws that a user states, and the reader of formulas."""

import math
from os import getcwd  # noqa: F401

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mutamorph
from mutamorph.stages.discover.formulas import Evaluator, parse

QUICK = {"types": ["2_2_1_1_1"], "points": 500}


def normal(x):
    return math.erfc(-x / math.sqrt(2)) / 2


def call(S, K, sd):
    d = math.log(S / K) / sd
    return S * normal(d + sd / 2) - K * normal(d - sd / 2)


def put(S, K, sd):
    return call(K, S, sd)


def laws_of(function, domain, *laws):
    return mutamorph.discover(function, domain, laws=list(laws), **QUICK).laws


def test_put_call_parity_passes_and_a_wrong_law_gets_its_counterexample():
    parity, domain = "call(S, K, sd) - put(S, K, sd) = S - K", [[50, 150], [50, 150], [0.1, 1]]
    sound = mutamorph.discover(call, domain, laws=parity, compare=put, **QUICK)
    assert sound.laws["holds"].all() and sound.laws["points"].min() > 5000
    assert not sound.counterexamples["holds"].any()
    wrong = mutamorph.discover(call, domain, laws="f(S, K, sd) >= 0.01", **QUICK)
    with pytest.raises(AssertionError, match=r"At S = 50\.0, K = 6\d\.0, sd = 0\.1: f\("):
        wrong.check()


def test_conditions_second_inputs_and_factors():
    laws = {
        "if y > x then f(y) > f(x)": True,
        "f(x0 + y0) = exp(x0)*exp(y0)": True,
        "f(c*x) = f(x)^c": True,
        "0 < f(x) <= 1": False,
        "f(x) > f(x)": False,
        "f(x + 1) = 2.718*f(x)": False,
        "if x > 99 then f(x) = 0": False,
        "f(x) = sqrt(x)^2 - x + exp(x)": False,
    }
    assert list(laws_of(math.exp, [[-5, 5]], *laws)["holds"]) == list(laws.values())


def test_a_tail_is_not_excused():
    found = laws_of(lambda x: math.exp(x) * (x > -15), [[-20, 1]], "f(x) = exp(x)")
    assert list(found["counterexample"]) == ["x = -15.0"]


def test_arrays_and_several_outputs():
    laws = ["sum(f(a)) = sum(a)", "f(a)[0] = min(a)", "f2(a) >= a[1]", "f(flipped(a)) = a"]
    assert list(laws_of(np.sort, [[-5, 5]] * 3, *laws)["holds"]) == [True, True, True, False]


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        ("f(x) = z", "'z' is not a parameter"),
        ("f(x) +", "invalid syntax"),
        ("f(x)", "compares nothing"),
        ("x = x", "never calls the function"),
        ("f(x, x) = 1", "f takes 1 argument"),
        ("f(x) = getcwd()", "no function 'getcwd'"),
        ("f(x) = open('made', 'w')", "is not a parameter"),
        ("f(x) = x.real", "is not a parameter"),
        ("f(x) = sin(x, x)", "wrong number of arguments"),
        ("f(x)[3] = 1", "does not pick"),
        ("f(x) = " + "(" * 300 + "x" + ")" * 300, "cannot be read"),
    ],
    ids=range(11),
)
def test_text_that_is_no_law_is_refused_and_never_run(law, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mutamorph.MutamorphError, match=cause):
        laws_of(normal, [[-1, 1]], law)
    assert not list(tmp_path.iterdir())


FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "2", "0.3", "pi"]),
    lambda parts: (
        st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts)
        | st.builds("{}({})".format, st.sampled_from(["sin", "atan", "-"]), parts)
    ),
    max_leaves=8,
)


@given(FORMULAS, st.floats(-9, 9), st.floats(-9, 9))
def test_a_formula_has_the_value_that_python_gives_it(text, x, y):
    value, _ = Evaluator({"x": [0, []], "y": [1, []]}, np.array([[x, y]]))(parse(text)[1])
    assert np.allclose(value, eval(text, vars(math) | {"x": x, "y": y}), atol=1e-6)
