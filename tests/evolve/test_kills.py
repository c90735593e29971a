import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from mutamorph.config.load import parse
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.stages.evolve.kills import KillAnalysis, Run
from mutamorph.stages.evolve.summaries import MEAN, comparisons, summarise, summary_latex
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.search import Search, SearchSpace, Span
from mutamorph.stages.mutation.settings import KillingConfig

NAMES = ["control", "TRD-20", "TRD-40", "TRD-60", "TRD-80", "ARM-dense", "OCH-sgd"]
TARGETS = ["TRD-60", "ARM-dense", "control"]


def wrong(*inputs):
    """Four judges who agree."""
    return np.tile(np.array(inputs, np.float32), (4, 1))


@pytest.fixture
def analysis():
    """The training data kills every fault, and the weak set only TRD-80 and OCH-sgd."""

    none = np.zeros(4)

    def outcomes(name):
        errors = {
            "train": wrong(name not in ("original", "control")),
            "test": wrong(name in ("TRD-80", "OCH-sgd")),
        }
        return errors | {"train_size": 1, "test_size": 1, "diverged": none, "guessing": none}

    searches = {
        "TRD": Search(span=Span("TRD", 0, 80, 20, 0)),
        "ARM": Search(["ARM-dense"]),
        "OCH": Search(["OCH-sgd"]),
    }
    return KillAnalysis(
        Analysis(SearchSpace(searches), outcomes, np.arange(1), KillingConfig()), TARGETS, NAMES
    )


def run(pictures=range(4)):
    """TRD's first input exposes 40% and more, and also ARM. ARM's own input exposes nothing."""
    exposed = ("TRD-40", "TRD-60", "TRD-80", "ARM-dense")
    targets = np.array(["TRD-60", "TRD-60", "ARM-dense", "control"], object)
    return Run(
        "guided", 1, targets, np.array(pictures), lambda name: wrong(name in exposed, 0, 0, 0)
    )


def test_k_is_the_share_of_the_killable_range_or_the_kill_itself(analysis):
    rows = pd.DataFrame(analysis.by_target(run(), 0)).set_index("mutant")
    assert rows.k.tolist() == pytest.approx([(80 - 40) / (80 - 20), 0, 0])
    assert rows.weak_k.tolist() == [0, 0, 0]
    assert rows.inputs_added.tolist() == [2, 1, 1]


def test_k_bisects_past_the_tried_values_but_the_score_after_does_not(analysis):
    analysis.tried = [name for name in NAMES if name != "TRD-40"]
    assert next(analysis.by_target(run(), 0))["k"] == pytest.approx((80 - 40) / (80 - 20))
    killed = analysis.killer(run(), run().made_for(["TRD-60"]))
    assert analysis.overall(killed, ["TRD"]) == pytest.approx((80 - 60) / (80 - 20))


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
    twice = run(pictures=[0, 1, 0, 0])
    assert twice.made_for(TARGETS).tolist() == [True, True, False, False]
    assert twice.made_for(["ARM-dense"]).tolist() == [False, False, True, False]


def test_every_mutant_has_every_suite_with_its_own_operators_inputs(analysis):
    kills = pd.DataFrame(analysis.kills([run()]))
    assert len(kills) == 3 * len(NAMES)
    guided = kills[kills.suite == "guided"].set_index("mutant")
    assert guided.inputs_added.tolist() == [1, 2, 2, 2, 2, 1, 0]
    assert guided.index[guided.killed].tolist() == ["TRD-40", "TRD-60", "TRD-80", "OCH-sgd"]


def test_a_mutant_left_out_faces_only_other_operators_inputs(analysis):
    rows = pd.DataFrame(
        analysis.leave_one_out(run(), analysis.missed(analysis.analysis.kills("weak")))
    ).set_index("mutant")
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
def test_each_method_is_compared_with_those_before_it(theirs, ours):
    row = comparisons(runs_of(deepmetis=theirs, guided=ours)).set_index("mutant").loc[MEAN]
    welch = ttest_ind(ours, theirs, equal_var=False)
    assert (row.suite, row.baseline) == ("guided", "deepmetis")
    assert row.p_value == pytest.approx(welch.pvalue)
    assert (row.ci_low, row.ci_high) == pytest.approx(welch.confidence_interval(), abs=1e-9)
    assert row.effect_size * row.k_difference >= -1e-12


def test_runs_that_all_agree_differ_exactly():
    rows = comparisons(runs_of(seeds=[0.1] * 3, guided=[0.7] * 3)).set_index("mutant")
    assert rows.loc[MEAN, ["ci_low", "ci_high", "p_value"]].tolist() == pytest.approx([0.6, 0.6, 0])
    assert rows.p_value["control"] == 1


def test_the_summary_leaves_the_control_out_of_its_mean_and_escapes_latex():
    latex = summary_latex(summarise(runs_of(guided=[0.5, 1.0])))
    assert r"my\_fault\% & 100 & 1 / 75 \\" in latex
    assert latex.startswith(
        "\\begin{tabular}{lrr}\n\\hline\nMutant & weak K & guided \\\\\n\\hline\n"
    )
    assert r"(mean) & 100 & 1 / 75 \\" in latex


def test_1vs30_needs_thirty_guides():
    with pytest.raises(MutamorphError, match=r"mutation\.guides"):
        parse(Config, {"evolve": {"deepmetis": {"instances": [5, 30]}}})
