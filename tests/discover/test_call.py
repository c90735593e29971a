"""`mutamorph.discover`, and what its comparison lets pass."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import mutamorph

QUICK = {"types": ["2_1_1_1_1"], "points": 2000}
WIDE = [[-10, 10]]


def call_price(spot, strike, years, rate, sigma, cdf=special.ndtr):
    high = (np.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * np.sqrt(years))
    return spot * cdf(high) - strike * np.exp(-rate * years) * cdf(high - sigma * np.sqrt(years))


def normal_cdf(x):
    return (1 + special.erf(x / math.sqrt(2))) / 2


def agrees(function, domain, others, **settings):
    rows = mutamorph.discover(function, domain, compare=others, **QUICK | settings).counterexamples
    assert rows["implementation"].nunique() == len(others)
    return list(rows[rows["relation"] == "same outputs"]["holds"])


def test_a_call_leaves_no_file_and_loads_no_torch(tmp_path):
    code = (
        "import math, sys, mutamorph\n"
        f"found = mutamorph.discover(lambda x: math.sin(x), {WIDE}, **{QUICK})\n"
        "print(found, list(found.relations['relation']), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "obeys 2 relations" in printed and printed.endswith("-f(x0))'] False\n")
    assert not list(tmp_path.iterdir())


def test_black_scholes_is_told_from_zero():
    domain = [[50, 150], [50, 150], [0.1, 2], [0, 0.1], [0.1, 0.5]]
    others = [lambda *_: 0.0, lambda *inputs: call_price(*inputs, normal_cdf)]
    assert agrees(call_price, domain, others) == [False, True]


def test_outputs_are_compared_in_the_tails_and_where_they_are_missing():
    others = [
        normal_cdf,
        lambda x: special.ndtr(x) * (x > -6),
        lambda x: math.nan if x == 3 else special.ndtr(x),
        lambda x: special.ndtr(x) + 0 / (float(x) - 10),
        lambda x: special.ndtr(x) if x else None,
        lambda x: special.ndtr(x) * (1 + 1e-4),
    ]
    assert agrees(special.ndtr, WIDE, others) == [True] + [False] * 5


def test_max_error_is_relative_but_spares_a_zero_crossing():
    others = [lambda x: np.sin(x) + 1e-7, lambda x: np.sin(x) + 1e-4]
    assert agrees(np.sin, WIDE, others) == [True, False]
    assert agrees(np.sin, WIDE, others, max_error=0) == [False, False]


def test_whole_numbers_must_be_equal_and_small_inputs_count():
    assert agrees(lambda x: np.floor(x) + 1e7, WIDE, [lambda x: np.ceil(x) + 1e7]) == [False]
    wrong = [lambda x: np.log(np.where((x > 1e-4) & (x < 1e-2), 1, x))]
    assert agrees(np.log, [[1e-6, 1e6]], wrong) == [False]


def test_other_shapes_never_pass():
    assert agrees(lambda x: (x, x), WIDE, [lambda x: (x, x) if x else x]) == [False]
    with pytest.raises(mutamorph.MutamorphError, match="returns 2 numbers"):
        agrees(np.sin, WIDE, [lambda x: (x, x)])


def test_check_needs_evidence(tmp_path):
    alone = mutamorph.discover(lambda x: np.sin(x), WIDE, **QUICK)
    with pytest.raises(AssertionError, match="nothing was checked"):
        alone.check()
    with pytest.raises(mutamorph.MutamorphError, match="could not import"):
        alone.write_tests(tmp_path / "test_sin.py")
    with pytest.raises(AssertionError, match=r"At x = 1.0 it gives 1.0, where"):
        mutamorph.discover(math.erf, WIDE, compare=lambda x: x, **QUICK).check()
    sound = mutamorph.discover(math.erf, WIDE, compare=special.erf, **QUICK)
    assert "2 conditions met" in sound.check()
    assert "keeps every relation" in sound.report(tmp_path / "report.html").read_text()
