"""From the weakest ladders to weights that mend them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.datasets import load_digits

import mutamorph
from examples.digits import build, train
from mutamorph.api.subject import GivenSubject
from mutamorph.stages.study.repair import Repair
from mutamorph.tables import ResultTable

DIGITS = load_digits()
IMAGES, LABELS = (DIGITS.images * 15).astype(np.uint8), DIGITS.target
LADDERS = [
    {"name": "bit_depth", "bits": [7, 6]},
    {"name": "rotation", "degrees": [8, 15, 20, 25], "smooth": True},
    {"name": "gamma", "exponent": [0.9, 0.8, 0.7]},
    "sharpness",
]


@pytest.fixture(scope="module")
def network():
    return train(IMAGES[600:], LABELS[600:], 100)


def test_one_command_mends_the_weakest_ladder_and_compare_agrees(project, network):
    for split, rows in {"test": slice(600), "train": slice(600, None)}.items():
        np.savez(project.folder / split, images=IMAGES[rows], labels=LABELS[rows])
    torch.save(network.state_dict(), project.folder / "mine.pt")
    subject = {
        "data": {"format": "numpy", "test": "test.npz", "train": "train.npz"},
        "model": {"source": f"{train.__code__.co_filename}:build", "weights": "mine.pt"},
        "training": {"epochs": 30, "learning_rate": 0.05},
    }
    config = {"stages": ["failures", "study"], "subjects": {"digits": subject}}
    config |= {"relations": {"use": LADDERS}, "validity": {"method": "none"}}
    project.configure(config | {"study": {"augmentation": {"ladders": 1}}})
    printed = project.run("--cores", 1)
    assert "held-out levels of rotation" in printed
    assert (
        "results/digits/study/online.safetensors" in (project.results / "report.html").read_text()
    )
    table = ResultTable.load(project.results / "digits/study/augmentation.parquet")
    assert table.notes["trained"] == ["rotation@2", "rotation@4"]
    assert table.notes["held_out"] == ["rotation@1", "rotation@3"]

    tuned, rows = build(), table.notes["sources"]
    tuned.load_state_dict(load_file(project.results / "digits/study/online.safetensors"))
    held_out = [LADDERS[1] | {"degrees": [8, 20]}]
    own = table.frame.query("relations == 'held-out'").set_index("model")
    compared = mutamorph.compare(
        tuned, network, IMAGES[rows], LABELS[rows], relations=held_out, validity="none"
    )
    assert (len(rows), own.loc["online", "verdict"], compared.verdict) == (300, "better", "better")
    assert own.loc["online", "p_value"] == pytest.approx(compared.notes["p_value"], abs=0)
    assert own.loc["online", "clean"] == compared.notes["clean"]["value"]
    counts = compared.relations[["failures", "baseline_failures"]].sum()
    assert own["failure_rate"][["online", "original"]].tolist() == pytest.approx(list(counts / 600))
    assert counts["failures"] < counts["baseline_failures"] / 2


def test_what_confirms_the_gain_has_no_say_in_the_choice(network):
    images = IMAGES[[*range(100), *range(20)]]
    found = mutamorph.scan(network, images, relations=LADDERS, validity="none")._found
    repair = Repair.choose(found, 1, 0)
    assert repair.trained.names == [
        *("bit_depth@2", "rotation@2", "rotation@4", "gamma@1", "gamma@3", "sharpness")
    ]
    for sources, relation, weak in (
        (~repair.chosen_on, "gamma@3", repair.weak),
        (repair.chosen_on, "gamma@2", repair.weak),
        (repair.chosen_on, "bit_depth@2", ["bit_depth@2"]),
    ):
        planted = found.failures.frame[["source", "relation"]].to_dict("records")
        planted += [{"source": row, "relation": relation} for row in np.flatnonzero(sources)]
        failures = ResultTable.of(pd.DataFrame(planted))
        assert Repair.choose(replace(found, failures=failures), 1, 0).weak == weak

    def unused(trained):
        splits = {"test": (images, None), "train": (trained, None)}
        return repair.unused_sources(GivenSubject(network, splits))

    kept = unused(IMAGES[90:150]) % 100
    seen = {*np.flatnonzero(repair.chosen_on) % 100, *range(90, 100)}
    assert sorted(kept) == sorted(set(range(100)) - seen)
    with pytest.raises(mutamorph.MutamorphError, match=r"also in data\.train"):
        unused(images)
