"""The gate's rules, through `check` of a Python call."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mutamorph
from mutamorph.core.clean import clean_performance
from mutamorph.core.tasks.table import TASKS
from tests import bars

IMAGES, LABELS = bars.labelled(120)
NOISE = {"name": "noise", "sigma": 0.05}


def scan(model, labels=LABELS, images=IMAGES, relations=(NOISE,), validity="none", **options):
    return mutamorph.scan(model, images, labels, relations=relations, validity=validity, **options)


def test_rates_count_only_followups_that_are_changed_and_valid(tmp_path):
    def ruin_some(images):
        """A third stay, a sixth turn to noise, and the rest are upside down."""
        lot = int(images.max()) % 6
        noise = torch.randint(256, images.shape, dtype=torch.uint8)
        return images if lot < 2 else noise if lot == 2 else images.flip(2)

    lots = IMAGES.max((1, 2)) % 6
    found = scan(bars.sound(), relations=[ruin_some], validity="auto")
    row, failures = found.relations.iloc[0], len(found.failures)
    tested = found.sources["tested"].to_numpy(bool)
    assert row.changed == (lots > 1).sum() and not tested[lots <= 2].any()
    assert tested[lots > 2].mean() > 0.9 and failures == (tested & (LABELS != 1)).sum()
    assert row.failure_rate == failures / 120 and found.sources["tested"].sum() == row.tested
    rate = failures / row.tested
    assert f"{rate:.1%}" in found.check(max_failure_rate=rate)
    with pytest.raises(AssertionError, match="FAIL"):
        found.check(max_failure_rate=rate - 0.01)
    assert f"<b>{rate:.1%}</b>" in found.report(tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("model", "labels", "images", "said"),
    [
        (bars.dead(), None, IMAGES[:5], "same answer"),
        (bars.dead(), np.zeros(120, int), IMAGES, "same answer"),
        (bars.sound(), np.random.default_rng(0).permutation(LABELS), IMAGES, "near chance"),
        (bars.Bands(order=(1, 2, 0)), LABELS, IMAGES, "near chance"),
    ],
)
def test_a_model_without_skill_fails_any_limit(model, labels, images, said):
    with pytest.raises(AssertionError, match=said):
        scan(model, labels, images).check(max_failure_rate=1)


def test_a_regressor_whose_whole_range_is_within_tolerance_fails():
    found = scan(bars.sound(), None, task="regression", tolerance=100)
    with pytest.raises(AssertionError, match="within `tolerance`"):
        found.check(max_failure_rate=1)


def test_a_relation_that_changes_a_few_inputs_is_no_evidence():
    def rare(images):
        return images + (images.sum() % 40 == 0)

    with pytest.raises(AssertionError, match="at least half, or 30"):
        scan(bars.sound(), relations=[rare]).check(max_failure_rate=1)


def test_a_handful_of_inputs_or_labels_shows_no_fine_limit():
    few = scan(bars.sound(), LABELS[:5], IMAGES[:5])
    with pytest.raises(AssertionError, match=r"0 of 5.*Test at least 10"):
        few.check(max_failure_rate=0.1)
    assert "passed" in few.check(max_failure_rate=0.2, min_accuracy=0.8)
    with pytest.raises(AssertionError, match=r"100% on 3 inputs.*Label at least 10"):
        scan(bars.sound(), np.where(np.arange(120) < 3, LABELS, -1)).check(min_accuracy=0.9)
    assert "passed" in scan(bars.sound(), LABELS[:10], IMAGES[:10]).check(max_failure_rate=0)


def test_no_limit_goes_unapplied():
    found = scan(bars.sound(), None)
    for limits, said in (({}, "no limit applies"), ({"min_accuracy": 0.1}, "needs labels")):
        with pytest.raises(AssertionError, match=said):
            found.check(**limits)
    for limits in ({"min_mutation_score": 0.5}, {"max_failure_rate": {"blur": 0.1}}, {"rate": 1}):
        with pytest.raises(mutamorph.MutamorphError):
            found.check(**limits)


def test_a_limit_on_no_relation_fails_and_a_relation_without_a_limit_is_named():
    with pytest.raises(AssertionError, match="relations: measured none"):
        scan(bars.sound(), relations=[]).check(max_failure_rate=0.1, min_accuracy=0.5)
    lines = scan(bars.sound(), relations=[NOISE, "vflip"]).check(max_failure_rate={"noise": 0.1})
    assert "Warning: No limit holds for vflip" in lines


@given(seed=st.integers(0, 10**6), rare=st.floats(0.01, 0.1))
def test_skill_is_judged_fairly_on_uneven_classes(seed, rare):
    random = np.random.default_rng(seed)
    labels = (np.arange(3000) < 3000 * rare).astype(int)
    majority = (random.random(3000) < 0.003).astype(int)
    majority[-1] = 1
    detector = labels ^ (random.random(3000) < 0.15)
    clean = [clean_performance(TASKS["classification"], p, labels, 2) for p in (majority, detector)]
    assert clean[0]["value"] > clean[1]["value"]
    assert "near chance" in clean[0]["warning"] and clean[1]["warning"] is None


@pytest.mark.parametrize("wild", [[], [2500.0], [-1e9, 3e4, 1e12]])
def test_wild_outputs_leave_the_default_tolerance_alone(wild):
    images = np.zeros((100, 4, 4), np.uint8)
    images[:, 0, 0], images[:, 1, 1] = np.arange(100), 200
    usual = np.random.default_rng(0).normal(50, 4, 100)
    outputs = torch.tensor([*wild, *usual[len(wild) :]])

    def model(x):
        return outputs[(x[:, 0, 0, 0] * 255).round().long()] + (x[:, 0, 1, 1] < 0.5)

    def dim(x):
        x[:, 0, 1, 1] = 0
        return x

    found = scan(model, None, images, [dim], task="regression")
    assert len(found.failures) >= 100 - len(wild)
    assert found.notes["tolerance"] == pytest.approx([usual.std() / 10], rel=0.05)
