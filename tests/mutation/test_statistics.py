import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutamorph.stages.mutation.qualities import _wilson, kill_probabilities, redundant
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.stages.mutation.statistics import compare, power

GLM, WILCOXON = KillingConfig(), KillingConfig(test="wilcoxon")
counts = st.lists(st.integers(0, 12), min_size=6, max_size=20).map(lambda x: np.array(x, float))


def test_all_published_comparisons_reproduce(real_data):
    cases = pd.read_csv(real_data / "published" / "kill_cases.csv")
    assert len(cases) == 51
    for case in cases.itertuples():
        test = case.case.partition(":")[0]
        original, mutant = (
            -np.array(accuracies.split(), np.float32)
            for accuracies in (case.original_accuracies, case.mutant_accuracies)
        )
        verdict = compare(original, mutant, KillingConfig(test=test))
        # The published GLM values are rounded to three decimals.
        p_value = pytest.approx(case.p_value, rel=1e-3, abs=5.1e-4 if test == "glm" else 0)
        assert verdict == (
            p_value,
            pytest.approx(case.effect_size, abs=1e-3, rel=1e-3),
            case.killed,
        )


def test_glm_and_wilson_agree_with_statsmodels():
    from statsmodels.genmod.generalized_linear_model import GLM as Model
    from statsmodels.stats.proportion import proportion_confint

    rng = np.random.default_rng(0)
    for originals, mutants in [(10, 10), (20, 7), (3, 5)]:
        original, mutant = rng.normal(size=originals), rng.normal(0.7, size=mutants)
        design = np.c_[np.ones(originals + mutants), [0] * originals + [1] * mutants]
        fitted = Model(np.r_[original, mutant], design).fit()
        assert compare(original, mutant, GLM).p_value == pytest.approx(fitted.pvalues[1])
    for kills in range(11):
        expected = proportion_confint(kills, 10, alpha=0.1, method="wilson")
        assert _wilson(10)[:, kills] == pytest.approx(expected, abs=1e-6)
    widths = [1 - proportion_confint(n, n, alpha=0.1, method="wilson")[0] for n in (24, 25)]
    assert widths[0] > 0.1 > widths[1]


@given(counts, counts, st.sampled_from([GLM, WILCOXON]))
def test_a_better_mutant_is_never_killed(original, mutant, killing):
    forward, backward = compare(original, mutant, killing), compare(mutant, original, killing)
    assert forward.p_value == pytest.approx(backward.p_value)
    assert not forward.killed or (mutant.mean() > original.mean() and not backward.killed)


def test_instances_that_all_agree():
    right, one_wrong = np.zeros(10), np.ones(10)
    assert compare(right, right, GLM) == (1, 0, False)
    assert compare(right, one_wrong, GLM) == (0, math.inf, True)
    assert compare(one_wrong, right, GLM) == (0, -math.inf, False)
    assert compare(np.full(3, 0.1), np.full(7, 0.1), GLM) == (1, 0, False)


def test_power_matches_cohens_table():
    assert power(0.5, 64, 64, 0.05) == pytest.approx(0.80, abs=0.01)
    assert power(0, 10, 10, 0.05) == pytest.approx(0.05)


def test_kill_probability_needs_a_right_original():
    original, mutant = (
        np.array([[0, 1, 0], [0, 0, 0]], bool),
        np.array([[1, 1, 0], [1, 1, 0]], bool),
    )
    assert kill_probabilities(original, mutant).tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(("further", "expected"), [(25, True), (24, False)])
def test_a_mutant_is_redundant_beside_a_harder_one(further, expected):
    hard, easy, other = probabilities = np.zeros((3, 200), np.float32)
    hard[:5] = easy[: 5 + further] = other[100:] = 1
    assert redundant(probabilities, np.full(3, 10)).tolist() == [False, expected, False]
