"""Ranking for a detector and a segmenter, on shapes with planted faults."""

import pytest

import mutamorph
from mutamorph.config.plans import Plans
from mutamorph.config.root import Config
from mutamorph.core.errors import MutamorphError
from tests.spatial.shapes import CLASSES, boxes_of, scenes, segment

IMAGES, MASKS = scenes(24, size=(48, 96))
DARK = [3, 10, 17, 20]
DIMMED = [image // 2 if at in DARK else image for at, image in enumerate(IMAGES)]
each_task = pytest.mark.parametrize("task", ["detection", "segmentation"])


def as_model(task, fault=lambda images, masks: masks):
    """The segmenter returns classes without scores, and the detector is always sure."""

    def model(images):
        masks = fault(images, segment(images).max(1).indices)
        return masks if task == "segmentation" else list(map(boxes_of, masks.numpy()))

    return model


def blind_in_the_dark(images, masks):
    return masks * (images.amax((1, 2, 3)) > 0.5)[:, None, None]


def calls_blue_green(images, masks):
    return masks.clamp_max(2)


def labels_for(task, masks=MASKS):
    if task == "segmentation":
        return masks
    return [{key: boxes_of(mask)[key] for key in ("boxes", "labels")} for mask in masks]


def rank(model, task, images=IMAGES, labels=None, **options):
    return mutamorph.rank(model, images, labels, task=task, classes=CLASSES, **options)


def scores(ranked):
    return ranked.ranking.sort_values("source")["score"].to_numpy()


@each_task
def test_images_in_which_the_model_is_blind_come_first_without_labels(task):
    ranked = rank(as_model(task, blind_in_the_dark), task, DIMMED)
    assert sorted(ranked.queue["source"][: len(DARK)]) == DARK
    assert ranked.quality.empty


def test_a_detectors_views_move_its_boxes_and_its_doubt_counts():
    def model(images):
        masks, sure = segment(images).max(1).indices.numpy(), images.amax((1, 2, 3)).tolist()
        return list(map(boxes_of, masks, [0.9 if own > 0.7 else 0.6 for own in sure]))

    ranked = rank(model, "detection", DIMMED)
    assert (ranked.features["relations.flip.change"] == 0).all()
    expected = [0.971 if at in DARK else 0.469 for at in range(len(IMAGES))]  # Bits of 0.6 and 0.9.
    assert ranked.features["uncertainty.mean"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert sorted(ranked.queue["source"][: len(DARK)]) == DARK


def test_the_users_thresholds_say_which_boxes_count():
    def modest(images):
        return [boxes_of(mask, 0.3) for mask in segment(images).max(1).indices.numpy()]

    given = {"images": IMAGES[:2], "labels": labels_for("detection")[:2]}
    assert (rank(modest, "detection", **given).features["error"] == 1).all()
    lowered = rank(modest, "detection", **given, thresholds=[0.1, 0.2])
    assert (lowered.features["error"] == 0).all()


@each_task
def test_labels_only_score_the_order(task):
    model, labels = as_model(task, blind_in_the_dark), labels_for(task)
    taught = {"validation": (DIMMED[16:], labels[16:])}
    ranked = rank(model, task, DIMMED[:16], labels[:16], **taught)
    shuffled = rank(model, task, DIMMED[:16], labels[:16][::-1], **taught)
    assert (scores(ranked) == scores(shuffled)).all()
    assert not ranked.features["error"].equals(shuffled.features["error"])
    quality = ranked.quality.set_index("method")
    assert set(quality.index) == {"random", "default"} | (
        {"uncertainty"} if task == "detection" else set()
    )
    assert quality["rauc_all"]["default"] == 1
    assert quality["apfd"].isna().all()


def test_labels_teach_a_fault_that_no_view_shows_and_the_ranker_can_be_saved(tmp_path):
    task, model = "detection", as_model("detection", calls_blue_green)
    images, masks = scenes(60, seed=1, size=(48, 48))
    labels = labels_for(task, masks)
    ranked = rank(model, task, images[:20], labels[:20], validation=(images[20:], labels[20:]))
    said_green = (ranked.queue["prediction"] == "green").tolist()
    assert said_green == sorted(said_green, reverse=True)
    ranked.ranker.save(tmp_path)
    assert (scores(rank(model, task, images[:20], ranker=tmp_path)) == scores(ranked)).all()
    ranked.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "of the error (1 - F1) on them" in page
    assert "Mean uncertainty" in page
    assert "PRIMA" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["uncertainty", "prima"]}, "features: .* only uncertainty and relations"),
        ({"features": ["uncertainty"]}, "features: .* without scores.* Add `relations`"),
        ({"prima": {"setting": "light"}}, "prima: .* Remove the key"),
        ({"followups": 0.25}, "followups: .* Remove the key"),
        ({"train": IMAGES}, "train: .* Leave it out"),
        ({"typed": __file__}, "typed: .* `validation`"),
    ],
)
def test_what_cannot_apply_says_so(options, message):
    with pytest.raises(MutamorphError, match=message):
        rank(as_model("segmentation"), "segmentation", IMAGES[:2], **options)


def test_the_workflow_leaves_out_by_default_what_it_refuses_when_asked():
    def plan(**ranking):
        subject = {"task": "detection", "data": {"format": "folder", "test": "."}}
        subject["model"] = {"source": "tests.spatial.shapes:detect"}
        return Plans(Config(subjects={"s": subject}, ranking=ranking), 1, None).rank

    assert plan().validator("s") == []
    assert plan(followups=1).needs("s").startswith("ranking.followups: detection is ranked without")
    with pytest.raises(MutamorphError, match=r"ranking\.features: .* Keep those"):
        plan(features=["neighbours"]).reference_settings("s")
