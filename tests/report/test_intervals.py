import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from mutamorph.core.intervals import mean_share, pooled_share, proportion
from mutamorph.core.words import percent


@given(st.integers(0, 300), st.integers(0, 300))
def test_a_proportion_gets_clopper_and_pearsons_interval(hits, misses):
    trials = hits + misses or 1
    rate = proportion(hits, trials)
    assert (rate.low, rate.high) == pytest.approx(binomtest(hits, trials).proportion_ci(), abs=1e-9)


@given(st.lists(st.integers(0, 3619), min_size=1, max_size=50))
def test_an_interval_holds_its_estimate(failures):
    rate = mean_share(np.array(failures) / 3619)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1


@given(st.integers(0, 300), st.integers(1, 300))
def test_sources_whose_pairs_all_agree_count_once(hits, misses):
    shares = np.repeat([1, 0], [hits, misses])
    assert vars(mean_share(shares)) == pytest.approx(vars(proportion(hits, hits + misses)))


@pytest.mark.parametrize("sources", [20, 500])
def test_coverage_when_a_few_sources_carry_the_failures(sources):
    random = np.random.default_rng(0)
    failures = random.binomial(259, random.beta(0.05, 0.95, (1000, sources)))
    rates = [mean_share(sample / 259) for sample in failures]
    by_pair = [proportion(sample.sum(), 259 * sources) for sample in failures]
    assert np.mean([rate.low <= 0.05 <= rate.high for rate in rates]) >= 0.95
    assert np.mean([rate.low <= 0.05 <= rate.high for rate in by_pair]) < 0.3


def test_coverage_when_sources_have_unequal_numbers_of_tested_pairs():
    random = np.random.default_rng(0)
    tested = random.geometric(0.05, (1000, 60)) - 1
    failures = random.binomial(tested, random.beta(0.2, 0.8, tested.shape))
    rates = list(map(pooled_share, failures, tested))
    assert rates[0].value == pytest.approx(failures[0].sum() / tested[0].sum())
    assert np.mean([rate.low <= 0.2 <= rate.high for rate in rates]) >= 0.93


def test_a_percentage_is_not_rounded_to_none_or_all():
    shares = [0, 0.00004, 0.1234, 0.99984, 1]
    assert list(map(percent, shares)) == ["0%", "0.004%", "12.3%", "99.98%", "100%"]
