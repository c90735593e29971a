import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests

import mutamorph
from mutamorph.core.paired import holm, sign_test
from mutamorph.core.verdict import overall, with_tests
from tests import bars

IMAGES, LABELS = bars.labelled(60)
RELATIONS = [{"name": "noise", "sigma": 0.05}, "hflip"]


def verdict(now, before, lost=None):
    """From a grid of failures for each model, a row a source."""
    counts = {"new": (now & ~before).sum(0), "fixed": (before & ~now).sum(0)}
    relations = with_tests(pd.DataFrame({"relation": range(now.shape[1]), **counts}))
    return overall(now.sum(1) - before.sum(1), lost, relations, [False, False])["verdict"]


def equal_models(random, relations, rate):
    """Sources differ in how fragile they are, and each model has weak sources of its own."""
    shared = random.beta(0.5, 0.5 / rate - 0.5, (60, 1))
    own = np.minimum(1, shared * random.gamma(1, 1, (2, 60, 1)))
    wrong = random.random((2, 60)) < 0.3
    return *(random.random((2, 60, relations)) < own), wrong[0] * 1.0 - wrong[1]


@pytest.mark.parametrize(("relations", "rate"), [(1, 0.3), (7, 0.1), (48, 0.3)])
def test_equal_models_are_seldom_called_different(relations, rate):
    random = np.random.default_rng(0)
    verdicts = [verdict(*equal_models(random, relations, rate)) for _ in range(400)]
    assert verdicts.count("unclear") >= 0.95 * len(verdicts)


def test_39_new_failures_on_17_sources_and_7_fixed_on_2_are_worse():
    now, before = np.zeros((2, 60, 7), bool)
    for source in range(17):
        now[source, (source + np.arange(3 if source < 5 else 2)) % 7] = True
    before[17, :4] = before[18, 4:] = True
    assert (now.sum(), before.sum()) == (39, 7)
    assert (verdict(now, before), verdict(before, now)) == ("worse", "better")


def test_one_relation_that_got_worse_is_not_hidden_by_the_rest():
    now, before = np.zeros((2, 60, 7), bool)
    now[:15, 0] = True
    before[np.arange(15, 45), np.arange(30) % 6 + 1] = True
    assert verdict(now, before) == "worse"


@pytest.mark.parametrize(("mistakes", "expected"), [(0, "better"), (6, "unclear"), (12, "worse")])
def test_a_less_accurate_model_is_never_better(mistakes, expected):
    before = np.ones((60, 7), bool)
    assert verdict(~before, before, (np.arange(60) < mistakes) * 1.0) == expected


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 40)), min_size=1, max_size=8))
def test_the_tests_equal_the_libraries(counts):
    exact = [binomtest(new, new + fixed).pvalue for new, fixed in counts]
    ours = holm(sign_test(*np.array(counts).T))
    np.testing.assert_allclose(ours, multipletests(exact, method="holm")[1], rtol=1e-9)


def compare(model, baseline, labels):
    return mutamorph.compare(model, baseline, IMAGES, labels, relations=RELATIONS, validity="none")


@pytest.mark.parametrize("labels", [LABELS, None])
def test_a_dead_model_is_never_praised_and_is_no_yardstick(labels):
    assert compare(bars.dead(), bars.fragile(), labels).verdict == "worse"
    beside_dead = compare(bars.fragile(), bars.dead(), labels)
    assert beside_dead.verdict == ("unclear" if labels is None else "better")
    if labels is None:
        with pytest.raises(AssertionError, match="a working baseline"):
            beside_dead.check()


def test_check_fails_for_the_worse_model_only():
    assert "better" in compare(bars.sound(), bars.fragile(), LABELS).check()
    assert "unclear" in compare(bars.sound(), bars.sound(), LABELS).check()
    with pytest.raises(AssertionError, match="measured worse"):
        compare(bars.fragile(), bars.sound(), LABELS).check()
