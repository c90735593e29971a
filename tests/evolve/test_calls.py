"""`mutamorph.mutate` and `mutamorph.evolve`, on scikit-learn's digits."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageOps
from sklearn.datasets import load_digits
from torch import nn

import mutamorph
from mutamorph.config.plans import Plans
from mutamorph.config.root import Config
from mutamorph.stages.evolve import raster

IMAGES, LABELS = load_digits(return_X_y=True)
IMAGES = (IMAGES.reshape(-1, 8, 8) * 15).astype(np.uint8)
TRAIN, TEST = (IMAGES[:600], LABELS[:600]), (IMAGES[600:800], LABELS[600:800])
GIVEN = {
    "train": TRAIN,
    "test": TEST,
    "training": {"epochs": 8, "learning_rate": 0.01},
    "operators": [{"name": "HNE", "values": [4]}],
    "judges": 6,
    "guides": 2,
}
SEARCH = {"weak": {"share": 0.1}, "validity": "none", "methods": ["guided", "seeds"]}


def build():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def pictures(column):
    return {np.asarray(Image.open(io.BytesIO(image))).tobytes() for image in column}


def test_no_new_input_descends_from_a_training_or_test_image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    found = mutamorph.evolve(build, validation=(IMAGES[:1000], LABELS[:1000]), **GIVEN, **SEARCH)
    assert not any(tmp_path.iterdir()) and torch.get_rng_state().equal(state)
    assert torch.get_num_threads() == threads and not torch.are_deterministic_algorithms_enabled()
    assert len(found.new_inputs) <= 40 and found.new_inputs.seed.min() >= 800
    assert pictures(found.new_inputs.seed_image) <= {image.tobytes() for image in IMAGES[800:1000]}
    assert found.kills.set_index(["mutant", "suite"]).killed["HNE-4", "guided"]
    assert "leak" not in repr(found) and "export(folder)" in found.report().read_text("utf-8")

    exported = pd.read_csv(found.export("more") / "provenance.csv")
    assert set(exported.seed_split.dropna()) == {"validation"}
    for taken in ("more", ".", "report.html"):
        with pytest.raises(mutamorph.MutamorphError, match="would be replaced"):
            found.export(taken)


def test_training_images_seed_only_on_request():
    for validation in (None, (IMAGES[800:], False)):
        with pytest.raises(mutamorph.MutamorphError, match=r"Add `validation=.*pool=.train"):
            mutamorph.evolve(build, validation=validation, **GIVEN)
    with pytest.raises(mutamorph.MutamorphError, match=r"not also in data\.test or data\.train"):
        mutamorph.evolve(build, validation=TRAIN, **GIVEN, **SEARCH)
    found = mutamorph.evolve(build, pool="train", **GIVEN, **SEARCH)
    assert pictures(found.new_inputs.seed_image) <= {image.tobytes() for image in TRAIN[0]}
    assert "leak the training set" in repr(found)


def test_a_preprocessing_function_without_gradients_is_refused_for_guided():
    def equalised(image):
        return torch.tensor(np.asarray(ImageOps.equalize(image)))[None] / 255

    given = GIVEN | SEARCH | {"preprocess": equalised, "pool": "train"}
    with pytest.raises(mutamorph.MutamorphError, match="`guided` needs gradients"):
        mutamorph.evolve(build, **given)
    assert len(mutamorph.evolve(build, **given | {"methods": ["seeds"]}).new_inputs)


def test_a_config_without_held_out_labels_is_told_what_to_add(tmp_path):
    np.savez(file := str(tmp_path / "digits.npz"), images=IMAGES, labels=LABELS)
    data = {"format": "numpy", "test": file, "train": file}
    config = {"subjects": {"s": {"data": data, "model": {"source": "builtin:small_cnn"}}}}

    def needs(**evolve):
        return Plans(Config.model_validate(config | {"evolve": evolve}), 1, None).evolve.needs("s")

    assert "Add data.validation" in needs() and needs(pool="train") is None


def test_the_gate_takes_the_score_unless_the_models_only_guess():
    harsh = GIVEN | {"operators": [{"name": "TCL", "values": [100]}]}
    found = mutamorph.mutate(build, **harsh)
    assert found.score == 1 and "passed" in found.check(min_mutation_score=1)
    with pytest.raises(AssertionError, match="no limit applies"):
        found.check()
    shuffled = np.random.default_rng(0).permutation(TEST[1])
    guessing = mutamorph.mutate(build, **harsh | {"test": (TEST[0], shuffled)})
    with pytest.raises(AssertionError, match="only guess: measured 6 of 6"):
        guessing.check(min_mutation_score=0)


@pytest.mark.parametrize(
    ("network", "changes", "message"),
    [
        (build(), {}, "give a function"),
        (lambda one=build(): one, {}, "the same weights"),  # noqa: B008
        (build, {"test": TEST[0]}, "test: it has no labels"),
        (build, {"judge": 3}, "judges"),
        (build, {"operators": [{"name": "HNE", "subjects": ["a"]}]}, "only a config"),
    ],
)
def test_bad_arguments_are_refused(network, changes, message):
    with pytest.raises(mutamorph.MutamorphError, match=message):
        mutamorph.mutate(network, **GIVEN | changes)


def test_outlines_can_be_drawn_where_nothing_is_writable(tmp_path):
    """A file stands where each cache folder would be, which stops root too."""
    shutil.copy(raster.__file__, tmp_path)
    (blocked := tmp_path / "__pycache__").touch()
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    command = [sys.executable, "-c", "import raster"]
    assert subprocess.run(command, cwd=tmp_path, env=env).returncode == 0
