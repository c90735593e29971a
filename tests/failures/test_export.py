import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mutamorph
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from mutamorph.data.batches import each_input
from mutamorph.stages.failures.export import export_followups
from tests import toys
from tests.references import enhanced
from tests.studies import Study, toy_subject


def export(tmp_path, wanted):
    config = Config(subjects={"toy": toy_subject(tmp_path, 5)})
    export_followups(config.data_spec("toy"), config.relations_of("toy"), wanted, tmp_path / "out")
    return {file.name: np.asarray(Image.open(file)) for file in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize("wanted", ["31", "contrast+brightness"])
def test_files_equal_pillow_with_the_configured_and_the_default_parameters(tmp_path, wanted):
    files = export(tmp_path, wanted)
    assert len(files) == 5
    for source, pixels in enumerate(toys.pictures(5)):
        image = enhanced("Contrast", Image.fromarray(pixels.transpose(1, 2, 0)), 0.8)
        assert np.array_equal(files[f"0000{source}.png"], enhanced("Brightness", image, 0.5))


def test_a_random_relation_gives_the_pixels_that_were_tested(tmp_path):
    followups = Study(tmp_path / "toy", toy_subject(tmp_path, 5)).followups
    files = export(tmp_path, "noise+rotation")
    nodes = np.full(5, followups.tree.node("noise+rotation"))
    for source, pixels in each_input(followups.pairs(np.arange(5), nodes)):
        assert np.array_equal(files[f"0000{source}.png"], pixels.transpose(1, 2, 0))


@pytest.mark.parametrize(("wanted", "said"), [("37", "6 translation"), ("blurr", "mean 'blur'")])
def test_an_unknown_relation_is_named(tmp_path, wanted, said):
    with pytest.raises(MutamorphError, match=said):
        export(tmp_path, wanted)
    assert not (tmp_path / "out").exists()


PICTURES = np.random.default_rng(0).integers(256, size=(40, 1, 6, 6), dtype=np.uint8)
CLASSES = ["left", "../right", "=top"]


def corners(images):
    return images[:, 0, [5, 5, 0], [0, 5, 2]] - 0.5


def test_failing_cases_lie_under_the_label_that_they_should_get_and_fail_again(tmp_path):
    answers = corners(torch.tensor(PICTURES) / 255).argmax(1).numpy()
    labels = np.where(np.arange(40) < 30, np.arange(40) % 3, -1)
    relations = [{"name": "noise", "sigma": 0.3}, {"name": "vflip", "expect": {"swap": [[0, 1]]}}]
    given = {"classes": CLASSES, "relations": relations, "validity": "none"}
    found = mutamorph.scan(corners, PICTURES, labels, **given)
    folder = found.export(tmp_path / "cases")
    manifest = pd.read_csv(folder / "manifest.csv")
    assert len(manifest) == len(found.failures) == len(list(tmp_path.rglob("*.png"))) > 20
    assert "Do not train on them" in (folder / "README.txt").read_text()
    for case, pair in zip(manifest.itertuples(), found.failures.itertuples(), strict=True):
        pixels = torch.tensor(np.array(Image.open(folder / case.file)))[None, None]
        assert corners(pixels / 255).argmax() == pair.followup_prediction
        label = labels[case.source] if case.source < 30 else answers[case.source]
        label = [1, 0, 2][label] if case.relation == "vflip" else label
        assert case.file.split("/")[1] == ["left", "_._right", "=top"][label]
        assert case.label == ["left", "../right", "'=top"][label]
        assert case.label_from == ("label" if case.source < 30 else "prediction")

    for taken in (folder, folder / "manifest.csv"):
        with pytest.raises(MutamorphError, match="in the way"):
            found.export(taken)
    assert pd.read_csv(folder / "manifest.csv").equals(manifest)


@pytest.mark.parametrize("relation", ["hflip", "identity"])
@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_other_tasks_have_their_labels_in_the_manifest(tmp_path, task, relation):
    labels = np.tile([1, 0, 1], (40, 1))
    found = mutamorph.scan(
        corners, PICTURES, labels, task=task, relations=relation, validity="none"
    )
    manifest = pd.read_csv(found.export(tmp_path) / "manifest.csv")
    assert len(manifest) == len(found.failures) == len(list(tmp_path.glob("images/*.png")))
    label = {"multilabel": "0, 2", "regression": "1.0, 0.0, 1.0"}[task]
    assert set(manifest["label"]) == ({label} if relation == "hflip" else set())
