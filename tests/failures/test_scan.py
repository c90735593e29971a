import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mutamorph
from mutamorph.core.errors import MutamorphError
from tests import toys
from tests.references import followup, to_image, to_pixels

IMAGES = toys.pictures(12)
DECIDE = {
    "classification": lambda z: int(z.argmax()),
    "multilabel": lambda z: tuple(np.flatnonzero(z.sigmoid() > 0.5)),
    "regression": float,
}


@torch.no_grad()
def plain_loop(network, images, composites, task):
    """One image at a time, through Pillow and OpenCV."""
    rows = []
    for source, image in enumerate(images):
        before, *afters = (
            DECIDE[task](
                network.eval()(torch.tensor(to_pixels(followup(image, name)))[None] / 255)[0]
            )
            for name in ["", *composites]
        )
        for name, after in zip(composites, afters, strict=True):
            if abs(after - before) > 1 if task == "regression" else after != before:
                rows.append((source, name, before, after))
    return pd.DataFrame(rows, columns=["source", "relation", "before", "after"])


@pytest.mark.parametrize("task", DECIDE)
def test_the_tables_equal_those_of_a_plain_loop(task):
    images = [to_image(toys.pictures(1, (20, 20 + n % 3), seed=n)[0]) for n in range(10)]
    network, options = toys.build(1 if task == "regression" else 5), {"task": task, "strength": 3}
    tolerance = 1 if task == "regression" else None
    found = mutamorph.scan(network, images, validity="none", tolerance=tolerance, **options)
    expected = plain_loop(network, images, list(found.relations["relation"]), task)
    assert len(expected) > 50
    pairs = ["source", "relation"]
    assert found.failures[pairs].to_numpy().tolist() == expected[pairs].to_numpy().tolist()
    for ours, theirs in (("source_prediction", "before"), ("followup_prediction", "after")):
        np.testing.assert_allclose(
            np.hstack(found.failures[ours]), np.hstack(expected[theirs]), atol=1e-4
        )
    if task == "regression":
        expected[["before", "after"]] = expected[["before", "after"]].round()
    table = found.relations.set_index("relation")
    for column, rows in (
        ("failures", expected),
        ("fault_types", expected.drop_duplicates(["relation", "before", "after"])),
    ):
        assert (
            table[column][table[column] > 0].to_dict() == rows["relation"].value_counts().to_dict()
        )
    assert (table["failure_rate"] == table["failures"] / 10).all()


@pytest.mark.parametrize("task", DECIDE)
def test_an_identity_relation_gives_no_failure(task):
    relations = ["identity", {"name": "brightness", "factor": 1}, torch.clone]
    tolerance = 0 if task == "regression" else None
    found = mutamorph.scan(
        toys.build(), IMAGES, task=task, relations=relations, strength=2, tolerance=tolerance
    )
    assert found.failures.empty
    assert (found.relations["valid"] == 12).all()
    assert found.notes["passes"] == 12


def lean(images):
    return (images[..., :10].mean((1, 2, 3)) - images[..., 10:].mean((1, 2, 3)))[:, None] * 9


@pytest.mark.parametrize(
    ("task", "model", "expect", "classes"),
    [
        ("regression", lean, {"scale": -1}, None),
        ("classification", lean, {"swap": [["left", "right"]]}, ["right", "left"]),
        ("multilabel", lambda x: torch.cat([lean(x), -lean(x)], 1), {"swap": [[0, 1]]}, None),
    ],
)
def test_a_relation_may_declare_how_the_output_changes(task, model, expect, classes):
    def failures(mirror):
        found = mutamorph.scan(
            model, IMAGES, task=task, classes=classes, relations=[mirror, "vflip"], strength=2
        )
        return found.relations.set_index("relation")["failures"]

    assert failures({"name": "hflip", "expect": expect}).sum() == 0
    assert failures("hflip")["vflip+hflip"] >= 10


def test_invalid_followups_are_no_failures():
    def shuffled(images):
        return images.flatten(2)[..., torch.randperm(400)].view(images.shape)

    options = {"images": toys.pictures(300), "relations": ["shear", shuffled]}
    everything = mutamorph.scan(toys.build(), validity="none", **options).relations
    found = mutamorph.scan(toys.build(), **options)
    assert everything["failures"][1] > 50
    assert found.relations["valid"][0] > 270
    assert found.relations["failures"][1] <= found.relations["valid"][1] < 15
    assert any("rejected most follow-ups of shuffled" in text for text in found.notes["warnings"])


def test_every_way_to_pass_images_agrees(tmp_path):
    toys.save_pictures(tmp_path, [f"{n:02}.png" for n in range(12)])
    files = sorted(tmp_path.iterdir())
    ways = [
        IMAGES,
        torch.tensor(IMAGES) / 255,
        tmp_path,
        files,
        map(Image.open, files),
        list(IMAGES),
    ]
    first, *others = (
        mutamorph.scan(toys.build(), images).failures.drop(columns="name") for images in ways
    )
    assert len(first) > 0
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_the_callers_model_and_random_state_are_left_alone():
    network = toys.build()
    network[1].eval()
    state, weights = torch.get_rng_state(), {k: v.clone() for k, v in network.state_dict().items()}
    mutamorph.scan(network, IMAGES)
    assert [layer.training for layer in network] == [True, False, *[True] * 5]
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(network.state_dict(), weights)


def test_accuracy_near_chance_is_said_first():
    network, images = toys.build(10), toys.pictures(100)
    labels = network.eval()(torch.tensor(images) / 255).argmax(1)
    right, wrong = (
        mutamorph.scan(
            network, images, (labels + shift) % 10, relations=["blur"], validity="none"
        ).notes
        for shift in (0, 1)
    )
    assert (right["clean"]["value"], right["warnings"]) == (1, [])
    assert "near chance" in wrong["warnings"][0]


def test_a_model_with_one_answer_is_no_pass_even_if_that_is_often_right(tmp_path):
    toys.save_pictures(tmp_path, [f"{int(n % 4 == 0)}/{n}.png" for n in range(24)])
    for labels, accuracy in ((None, 0.75), (False, None)):
        notes = mutamorph.scan(
            lambda x: -5 - x.mean((1, 2, 3)), tmp_path, labels, task="classification"
        ).notes
        assert notes["clean"]["value"] == accuracy
        assert "the same answer" in notes["warnings"][0]


def test_a_slip_in_the_arguments_is_named():
    with pytest.raises(MutamorphError, match="Did you mean 'rotation'"):
        mutamorph.scan(toys.build(), IMAGES, relations=["rotate"])
    with pytest.raises(MutamorphError, match="3 for 12 inputs"):
        mutamorph.scan(toys.build(), IMAGES, [0, 1, 2])
