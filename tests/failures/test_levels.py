"""Levels, confidences and effects against a plain loop, and the safe level against the truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mutamorph
from mutamorph.core.gate import CheckConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.failures.limits import find_limits
from tests import bars, toys
from tests.references import enhanced

CLASSES = ["ant", "bee", "cat"]
FACTORS = [0.95, 0.7, 0.3]
LADDER = {"name": "brightness", "factor": FACTORS}


@pytest.fixture(scope="module")
def loop():
    """A row for each source and level. Level 0 is the source."""
    network, rows = toys.build().eval(), []
    for source, pixels in enumerate(toys.pictures(80)):
        image = Image.fromarray(pixels.transpose(1, 2, 0))
        for level, factor in enumerate([1, *FACTORS]):
            dim = np.array(enhanced("Brightness", image, factor)).transpose(2, 0, 1)
            top = network(torch.tensor(dim)[None] / 255).softmax(1)[0].max(0)
            rows.append((source, level, int(top.indices), top.values.item()))
    table = pd.DataFrame(rows, columns=["source", "level", "answer", "confidence"])
    clean = table[table["level"] == 0].set_index("source")
    labels = np.where(clean.index % 4, clean["answer"], (clean["answer"] + 1) % 3)
    labels[::10] = -1
    table = table.join(clean.add_prefix("clean_"), on="source")
    return table.assign(label=labels[table["source"]]).query("level > 0"), labels


@pytest.fixture(scope="module")
def found(loop):
    options = {"relations": [LADDER], "classes": CLASSES, "validity": "none"}
    return mutamorph.scan(toys.build(), toys.pictures(80), loop[1], **options)


def test_rates_and_accuracies_by_level_equal_a_plain_loop(loop, found):
    table = loop[0].assign(failed=lambda t: t["answer"] != t["clean_answer"])
    relations = found.relations.set_index("level")
    assert set(relations["family"]) == {"brightness"}
    assert relations["failure_rate"].to_dict() == table.groupby("level")["failed"].mean().to_dict()
    labelled = table.query("label >= 0")
    accuracy = (labelled["answer"] == labelled["label"]).groupby(labelled["level"]).mean()
    assert relations["accuracy"].to_dict() == accuracy.to_dict()
    first = table.query("failed").groupby("source")["level"].min()
    assert found.sources["breaks_brightness"].dropna().to_dict() == first.to_dict()


def test_each_failure_has_its_confidences_names_and_effect(loop, found):
    expected, failures = loop[0].query("answer != clean_answer"), found.failures
    assert list(failures["name"]) == list(expected["source"].astype(str))
    assert list(failures["followup_class"]) == [CLASSES[answer] for answer in expected["answer"]]
    for ours, theirs in {"source": "clean_confidence", "followup": "confidence"}.items():
        np.testing.assert_allclose(failures[f"{ours}_confidence"], expected[theirs], atol=0.0021)
    effects = [
        {row.clean_answer: "broke", row.answer: "mended", -1: ""}.get(row.label, "still wrong")
        for row in expected.itertuples()
    ]
    assert list(failures["effect"].fillna("")) == effects and len(set(effects)) == 4
    sure = (failures[["source_confidence", "followup_confidence"]].max(axis=1) >= 0.8).sum()
    assert 0 < sure == found.relations["confident"].sum() < len(failures)


def scan_bars(count, *ladders, model=bars.sound):
    return mutamorph.scan(model(), *bars.labelled(count), relations=ladders, validity="none")


def test_the_safe_level_is_in_the_parameters_unit_and_needs_enough_inputs():
    noise = {"name": "noise", "sigma": [0.01, 0.03, 0.5]}
    found = scan_bars(90, noise)
    row = found.limits.iloc[0]
    assert (row.family, row.safe_level, row.safe_value, row.stopped_by) == (
        "noise",
        2,
        0.03,
        "failures",
    )
    assert "noise to sigma 0.03" in repr(found) and found.limits_at(0.9)["safe_level"][0] == 3
    assert scan_bars(20, noise).limits.loc[0, ["safe_level", "stopped_by"]].tolist() == [
        0,
        "too few inputs",
    ]
    assert scan_bars(90, noise, model=bars.dead).limits["safe_level"][0] == 0


def test_the_gate_holds_a_model_to_a_level_or_a_ladder():
    found = scan_bars(90, {"name": "noise", "sigma": [0.01, 0.03, 0.5]})
    assert "under noise@2" in found.check(max_failure_rate={"noise@2": 0.01})
    assert "2 conditions met" in found.check(max_failure_rate={"noise": 0.01, "noise@3": 1})
    with pytest.raises(AssertionError, match="under noise@3"):
        found.check(max_failure_rate={"noise": 0.1, "default": 1})


def test_an_optional_ladder_that_does_not_apply_is_skipped_but_never_passed():
    colour = {"name": "saturation", "factor": [0.5, 0], "optional": True}
    found = scan_bars(60, colour, "contrast")
    assert found.limits.empty and "under contrast" in found.check(max_failure_rate=0.1)
    for result, limit in ((found, {"saturation": 0.1}), (scan_bars(60, colour), 0.1)):
        with pytest.raises(AssertionError, match="0 of 60 under saturation"):
            result.check(max_failure_rate=limit)


@pytest.mark.parametrize("sources", [30, 200])
def test_a_stated_limit_is_too_high_in_at_most_5_percent_of_trials(sources):
    """At the hardest truth: every level fails just more often than the limit allows."""
    relations = RelationsConfig(use=[LADDER])
    random, too_high = np.random.default_rng(0), 0
    for _ in range(300):
        failures = random.binomial(sources, 0.101, 3)
        counts = dict.fromkeys(("pairs", "changed", "tested"), sources)
        rows = pd.DataFrame({"relation": relations.names, "failures": failures, **counts})
        found = SimpleNamespace(
            relations=SimpleNamespace(frame=rows),
            applicable=rows,
            criteria=SimpleNamespace(relations=relations),
            notes={"clean": {"warning": None}},
        )
        too_high += find_limits(found, CheckConfig()).rows["safe_level"][0].as_py() > 0
    assert too_high <= 0.05 * 300
