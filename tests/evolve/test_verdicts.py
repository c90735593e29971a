import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from mutamorph.config.load import parse
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.stages.evolve.summaries import MEAN, comparisons, summarise, summary_latex
from mutamorph.stages.evolve.verdicts import Trial, Tribunal
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.search import Plan, Search, Span
from mutamorph.stages.mutation.settings import KillingConfig

NAMES = ["control", "TRD-20", "TRD-40", "TRD-60", "TRD-80", "ARM-dense", "OCH-sgd"]
TARGETS = ["TRD-60", "ARM-dense", "control"]


def wrong(*inputs):
    """Four judges who agree."""
    return np.tile(np.array(inputs, np.float32), (4, 1))


@pytest.fixture
def tribunal():
    """The training data kills every fault, and the weak set only TRD-80 and OCH-sgd."""

    def outcomes(name):
        errors = {
            "train": wrong(name not in ("original", "control")),
            "test": wrong(name in ("TRD-80", "OCH-sgd")),
        }
        return errors | {"train_size": 1, "test_size": 1, "diverged": np.zeros(4)}

    searches = {
        "TRD": Search(span=Span("TRD", 0, 80, 20, 0)),
        "ARM": Search(["ARM-dense"]),
        "OCH": Search(["OCH-sgd"]),
    }
    return Tribunal(
        Analysis(outcomes, np.arange(1), KillingConfig()), Plan(searches), TARGETS, NAMES
    )


def trial(pictures=range(4)):
    """TRD's first input exposes 40% and more, and also ARM. ARM's own input exposes nothing."""
    exposed = ("TRD-40", "TRD-60", "TRD-80", "ARM-dense")
    targets = np.array(["TRD-60", "TRD-60", "ARM-dense", "control"], object)
    return Trial(
        "guided", 1, targets, np.array(pictures), lambda name: wrong(name in exposed, 0, 0, 0)
    )


def test_k_is_the_share_of_the_killable_range_or_the_kill_itself(tribunal):
    rows = pd.DataFrame(tribunal.runs(trial(), 0)).set_index("mutant")
    assert rows.k.tolist() == pytest.approx([(80 - 40) / (80 - 20), 0, 0])
    assert rows.weak_k.tolist() == [0, 0, 0]
    assert rows.inputs_added.tolist() == [2, 1, 1]


def test_k_bisects_past_the_tried_values_but_the_score_after_does_not(tribunal):
    tribunal.tried = [name for name in NAMES if name != "TRD-40"]
    assert next(tribunal.runs(trial(), 0))["k"] == pytest.approx((80 - 40) / (80 - 20))
    killed = tribunal.killer(trial(), trial().made_for(["TRD-60"]))
    assert tribunal.overall(killed, ["TRD"]) == pytest.approx((80 - 60) / (80 - 20))


@given(st.sets(st.integers(1, 31)), st.integers(1, 32))
def test_a_bisection_that_stops_at_a_full_score_gives_the_same_score(victims, by_training):
    span = Span("TRD", 0, 32, 1, 0)

    def killed(name):
        return span.value(name) in {*victims, 32}

    whole, stopped = span.bisect(killed), span.bisect(killed, enough=by_training)
    assert span.score(stopped, by_training) == span.score(whole, by_training)
    milder = [name for name in span.path(killed, by_training) if span.value(name) <= by_training]
    assert sum(map(killed, milder)) <= 1


def test_an_image_that_two_searches_found_counts_once():
    twice = trial(pictures=[0, 1, 0, 0])
    assert twice.made_for(TARGETS).tolist() == [True, True, False, False]
    assert twice.made_for(["ARM-dense"]).tolist() == [False, False, True, False]


def test_every_mutant_has_every_suite_with_its_own_operators_inputs(tribunal):
    kills = pd.DataFrame(tribunal.kills([trial()]))
    assert len(kills) == 3 * len(NAMES)
    guided = kills[kills.suite == "guided"].set_index("mutant")
    assert guided.inputs_added.tolist() == [1, 2, 2, 2, 2, 1, 0]
    assert guided.index[guided.killed].tolist() == ["TRD-40", "TRD-60", "TRD-80", "OCH-sgd"]


def test_a_mutant_left_out_faces_only_other_operators_inputs(tribunal):
    rows = pd.DataFrame(tribunal.leave_one_out(trial(), tribunal.missed())).set_index("mutant")
    assert rows.inputs_added.to_dict() == {"TRD-20": 1, "TRD-40": 1, "TRD-60": 1, "ARM-dense": 2}
    assert rows.index[rows.killed].tolist() == ["ARM-dense"]


def runs_of(**k_by_suite):
    fixed = dict.fromkeys(["inputs_added", "weak_k", "original_right", "passes", "seconds"], 1.0)
    return pd.DataFrame(
        {"suite": suite, "run": run, "mutant": mutant, "k": k * scale, "killed": True, **fixed}
        for suite, ks in k_by_suite.items()
        for run, k in enumerate(ks)
        for mutant, scale in (("my_fault%", 1), ("control", 0))
    )


shares = st.lists(st.integers(0, 20).map(lambda n: n / 20), min_size=2, max_size=8, unique=True)


@given(shares, shares)
def test_generators_are_compared_as_scipy_does(theirs, ours):
    row = comparisons(runs_of(deepmetis=theirs, guided=ours)).set_index("mutant").loc[MEAN]
    welch = ttest_ind(ours, theirs, equal_var=False)
    assert (row.suite, row.baseline) == ("guided", "deepmetis")
    assert row.p_value == pytest.approx(welch.pvalue)
    assert (row.ci_low, row.ci_high) == pytest.approx(welch.confidence_interval(), abs=1e-9)
    assert row.effect_size * row.k_difference >= -1e-12


def test_the_summary_leaves_the_control_out_of_its_mean_and_escapes_latex():
    latex = summary_latex(summarise(runs_of(guided=[0.5, 1.0])))
    assert r"my\_fault\% & 100 & 1 / 75 \\" in latex
    assert r"(mean) & 100 & 1 / 75 \\" in latex


def test_1vs10_needs_ten_guides():
    with pytest.raises(MutamorphError, match=r"mutation\.guides"):
        parse(Config, {"evolve": {"deepmetis": {"instances": [5, 10]}}})
