"""Models that are right by construction never fail, and planted faults are named rightly."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from torchvision import transforms

import mutamorph
from mutamorph.core.errors import MutamorphError
from mutamorph.relations.kinds import KINDS
from tests.spatial.shapes import CLASSES, boxes_of, detect, scenes, segment

ORACLES = {"detection": detect, "segmentation": segment}
GEOMETRIC = [
    {"name": "rotation", "degrees": [7, 45]},
    {"name": "perspective", "tilt": 0.5},
    {"name": "shear", "factor": 0.4},
    {"name": "translation", "x": 23, "y": -11},
    {"name": "hflip"},
    {"name": "vflip"},
    {"name": "scale", "factor": [0.6, 1.4]},
    {"name": "crop", "share": 0.7},
    {"name": "occlusion", "share": 0.1},
]
DARK = {"name": "brightness", "factor": 0.3}
IMAGES, MASKS = scenes(6)
each_task = pytest.mark.parametrize("task", ORACLES)


def scan(model, task, relations, images=IMAGES, **options):
    options = {"validity": "none", "classes": CLASSES} | options
    return mutamorph.scan(model, images, task=task, relations=relations, **options)


def as_model(task, masks_of):
    """From a function that gives each image's classes."""

    def model(images):
        masks = masks_of(images, segment(images).max(1).indices)
        return masks if task == "segmentation" else list(map(boxes_of, masks.numpy()))

    return model


def is_dark(images):
    return (images.amax((1, 2, 3)) < 0.5)[:, None, None]


def letterbox(image):
    return transforms.functional.to_tensor(ImageOps.pad(image, (128, 128), centering=(0.5, 0)))


@each_task
def test_an_oracle_never_fails_under_any_pair_of_geometric_relations(task):
    assert {one["name"] for one in GEOMETRIC} == {name for name in KINDS if KINDS[name].map}
    found = scan(ORACLES[task], task, GEOMETRIC, IMAGES[:3], strength=2)
    assert found.failures.empty
    assert found.relations["tested"].sum() > 0.9 * found.relations["pairs"].sum()


@each_task
@pytest.mark.parametrize(
    "preprocess", [{"resize": [80, 80]}, {"resize": 110, "crop": [120, 130]}, letterbox]
)
def test_nor_through_the_models_own_resizing_cropping_or_padding(task, preprocess):
    found = scan(ORACLES[task], task, GEOMETRIC, preprocess=preprocess)
    assert found.failures.empty
    assert found.relations["tested"].min() >= 3


def test_a_large_image_shrinks_and_its_boxes_stay_in_its_own_pixels():
    large = [image.repeat(10, 0).repeat(10, 1) for image in IMAGES[:2]]
    sides = []

    def measuring(images):
        sides.append(images.shape[3])
        return images.roll(1, 3)

    found = scan(detect, "detection", [measuring], large, preprocess={"resize": 96})
    assert set(sides) == {512}
    own = found.sources["prediction"][0]
    assert own["size"].tolist() == [960, 1600]
    np.testing.assert_allclose(np.stack(own["boxes"]), 10 * boxes_of(MASKS[0])["boxes"], atol=11)


@settings(max_examples=12)
@given(
    st.sampled_from(list(ORACLES)),
    st.integers(0, 999),
    st.tuples(st.integers(50, 150), st.integers(50, 150)),
    st.floats(-180, 180),
    st.floats(0.7, 1.5),
)
def test_nor_under_any_turn_of_any_frame(task, seed, size, degrees, factor):
    use = [{"name": "rotation", "degrees": degrees}, {"name": "scale", "factor": factor}, "hflip"]
    images = scenes(2, seed, size=size)[0]
    found = scan(ORACLES[task], task, use, images, composites=["hflip+rotation+scale", "hflip"])
    assert found.failures.empty
    assert found.relations["tested"].iloc[0] > 0


@each_task
@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("lost", lambda images, masks: masks * ~is_dark(images)),
        ("changed class", lambda i, m: m.where(~is_dark(i), torch.tensor([0, 2, 3, 1])[m])),
        ("displaced", lambda i, m: m.where(~is_dark(i), m.roll((8, 8), (1, 2)))),
    ],
)
def test_a_fault_in_the_dark_is_found_and_named(task, kind, fault):
    images = scenes(6, sides=(14, 18))[0]
    found = scan(as_model(task, fault), task, [DARK, "hflip"], images)
    assert set(found.failures["relation"]) == {"brightness"}
    assert len(found.failures) >= 5
    kinds = [change["kind"] for own in found.failures["changes"] for change in own]
    assert kinds.count(kind) >= 0.8 * len(kinds)
    assert found.relations[kind.replace(" ", "_")].tolist()[0] >= 5
    with pytest.raises(AssertionError, match="brightness"):
        found.check(max_failure_rate=0.1)


@each_task
def test_a_phantom_in_the_dark_is_placed_and_classed(task):
    def haunted(images, masks):
        masks[:, 41:47, 60:90] = 3 * is_dark(images)
        return masks

    failures = scan(as_model(task, haunted), task, [DARK]).failures
    assert len(failures) == len(IMAGES)
    for (change,) in failures["changes"]:
        assert (change["kind"], change["followup_class"]) == ("phantom", "blue")
        assert change["followup_box"] * [160, 96, 160, 96] == pytest.approx([60, 41, 90, 47])


@each_task
def test_dropping_small_objects_shows_by_size(task):
    def short_sighted(_, masks):
        for mask in masks:
            for left, top, right, bottom in boxes_of(mask.numpy())["boxes"].int().tolist():
                mask[top:bottom, left:right] *= max(right - left, bottom - top) > 20
        return masks

    images = np.full((4, 120, 200, 3), 70, np.uint8)
    for at, image in enumerate(images):
        image[10:34, 10 + at : 34 + at], image[50:110, 90 : 170 + at] = (230, 9, 9), (9, 9, 230)
    found = scan(as_model(task, short_sighted), task, [{"name": "scale", "factor": 0.6}], images)
    rows = found.groups.query("relation == 'scale'").set_index("group")
    assert rows[["tested", "lost"]].to_dict("index") == {
        **{group: {"tested": 4, "lost": 4} for group in ("red", "small")},
        **{group: {"tested": 4, "lost": 0} for group in ("blue", "medium")},
    }


def test_boxes_that_are_always_shifted_show_in_a_mirror():
    def shifted(images):
        return [
            one | {"boxes": one["boxes"] + torch.tensor([6, 0, 6, 0])} for one in detect(images)
        ]

    found = scan(shifted, "detection", ["hflip", DARK])
    assert found.relations["failures"].tolist() == [len(IMAGES), 0]
    assert set(found.failures["kind"]) == {"displaced"}


def test_a_score_must_cross_both_thresholds():
    def failures(bright, dark, **options):
        def model(images):
            masks, scores = segment(images).argmax(1), is_dark(images).flatten()
            return [boxes_of(m.numpy(), dark if s else bright) for m, s in zip(masks, scores)]  # noqa: B905

        return scan(model, "detection", [DARK], **options).failures

    assert failures(0.55, 0.45).empty
    assert failures(0.9, 0.3).empty
    assert failures(0.3, 0.2).empty
    assert set(failures(0.9, 0.2)["kind"]) == {"lost"}
    assert set(failures(0.2, 0.9)["kind"]) == {"phantom"}
    assert set(failures(0.55, 0.45, thresholds=[0.5, 0.5])["kind"]) == {"lost"}


@each_task
def test_empty_images_do_not_dilute_the_rate_and_a_blind_model_cannot_pass(task):
    empty = [np.full((96, 160, 3), 70, np.uint8)] * 60
    blind_in_the_dark = as_model(task, lambda images, masks: masks * ~is_dark(images))
    found = scan(blind_in_the_dark, task, [DARK], IMAGES + empty)
    assert found.relations[["tested", "failures"]].to_numpy().tolist() == [[6, 6]]
    with pytest.raises(AssertionError, match="same answer"):
        scan(as_model(task, lambda _, masks: masks * 0), task, [DARK]).check(max_failure_rate=1)


@each_task
def test_a_custom_relation_moves_answers_only_by_its_map(task):
    def shift(images, pixels):
        return images[..., pixels:]

    def matrix(height, width, pixels):
        return [[1, 0, -pixels], [0, 1, 0]]

    relation = {"function": shift, "levels": {"pixels": [30, 70]}}
    assert len(scan(ORACLES[task], task, [relation]).failures) >= 10
    mapped = scan(ORACLES[task], task, [relation | {"map": matrix}, GEOMETRIC[0]], strength=2)
    assert mapped.failures.empty
    assert mapped.relations["tested"].min() >= 4
    with pytest.raises(MutamorphError, match="moves or covers"):
        scan(ORACLES[task], task, [transforms.RandomHorizontalFlip()])


@each_task
def test_a_swap_is_expected_of_each_object(task):
    def trade(images):
        return images[:, [1, 0, 2]]

    swapping = {"function": trade, "expect": {"swap": [["red", "green"]]}}
    assert scan(ORACLES[task], task, [swapping]).failures.empty
    assert set(scan(ORACLES[task], task, [trade]).failures["kind"]) == {"changed class"}


@each_task
def test_the_blind_model_is_worse_than_the_oracle_and_the_report_draws_it(task, tmp_path):
    blind = as_model(task, lambda images, masks: masks * ~is_dark(images))
    options = {"task": task, "relations": [DARK], "validity": "none", "classes": CLASSES}
    compared = mutamorph.compare(blind, ORACLES[task], scenes(10)[0], **options)
    assert (compared.verdict, len(compared.new), len(compared.fixed)) == ("worse", 10, 0)
    page = compared.report(tmp_path / "report.html").read_text()
    assert "By object size" in page
    assert "red: lost" in page
    exported = compared.scan.export(tmp_path / "cases")
    assert [Image.open(file).size for file in exported.rglob("*.png")] == [(160, 96)] * 10


def test_a_model_that_overlooks_the_hard_objects_is_not_called_better():
    shaky = as_model("detection", lambda i, m: m * ~(is_dark(i) & (m == 1)))
    overlooking = as_model("detection", lambda _, masks: masks * (masks != 1))
    options = {"task": "detection", "relations": [DARK], "validity": "none"}
    compared = mutamorph.compare(overlooking, shaky, scenes(16)[0], **options)
    assert len(compared.fixed) > 8
    assert compared.verdict == "unclear"
    assert "fewer objects" in compared.notes["reason"]


@pytest.mark.parametrize(
    ("model", "task", "named"),
    [
        (detect, None, "task: detection"),
        (detect, "segmentation", "task: detection"),
        (segment, "multilabel", "task: segmentation"),
        (lambda images: images.mean((2, 3)), "detection", "classification"),
        (lambda images: segment(images).permute(0, 2, 3, 1), "segmentation", "images, classes"),
        (
            lambda i: [o | {"boxes": o["boxes"] / 160} for o in detect(i)],
            "detection",
            "in the pixels",
        ),
        (lambda i: [o | {"scores": o["scores"] * 100} for o in detect(i)], "detection", "0 to 1"),
    ],
)
def test_another_task_or_convention_is_named(model, task, named):
    with pytest.raises(MutamorphError, match=named):
        scan(model, task, ["hflip"])
