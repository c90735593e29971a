"""Decoding, storage and metrics, against the libraries and plain loops."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch.nn import functional

import mutamorph
from mutamorph.core.spatial.geometry import WHOLE
from mutamorph.core.tasks.table import TASKS
from tests.spatial.shapes import CLASSES, boxes_of, scenes, segment


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from([1, 4]))
def test_a_mask_is_the_argmax_of_the_enlarged_scores_and_survives_storage(seed, classes, stride):
    torch.manual_seed(seed)
    scores = torch.randn(2, classes, 100 // stride, 112 // stride) + 2 * torch.randn(classes, 1, 1)
    task = TASKS["segmentation"]
    masks = task.decode({"out": scores}, (2, 3, 100, 112), size=(50, 56), extent=WHOLE)
    restored = map(task.restored, task.as_column(masks).to_pylist())
    wanted = functional.interpolate(scores, (100, 112), mode="bilinear").argmax(1)
    np.testing.assert_array_equal([mask.pixels for mask in restored], wanted)


def test_miou_by_level_equals_a_plain_loop():
    images, masks = scenes(5)

    def model(batch):
        return segment(batch).argmax(1).roll(3, 2) * (batch[:, 2] < 0.95)

    def miou(move):
        batch = torch.from_numpy(np.stack(list(map(move, images)))).permute(0, 3, 1, 2) / 255
        found, wanted = model(batch).numpy(), np.stack(list(map(move, masks)))
        pairs = [(found == label, wanted == label) for label in range(4)]
        return np.mean([(first & second).sum() / (first | second).sum() for first, second in pairs])

    options = {"task": "segmentation", "relations": ["vflip"], "validity": "none"}
    found = mutamorph.scan(model, images, masks, classes=CLASSES, **options)
    assert found.notes["clean"]["value"] == pytest.approx(miou(np.array))
    assert found.relations["accuracy"][0] == pytest.approx(miou(np.flipud))
    assert found.relations["kept"][0] == pytest.approx(miou(np.flipud) / miou(np.array))


def coco_map(labels_file, results):
    truth = COCO(labels_file)
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return judge.stats[0]


def as_results(image_id, found):
    rows = zip(*(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True)
    return [
        {"image_id": image_id, "category_id": label, "score": score, "bbox": [x, y, u - x, v - y]}
        for (x, y, u, v), label, score in rows
    ]


def test_map_of_a_sloppy_detector_equals_pycocotools(tmp_path):
    def sloppy(batch):
        answers = [boxes_of(mask.numpy()) for mask in segment(batch).argmax(1)]
        for one in answers:
            noise = torch.sin(one["boxes"] * 7 + one["boxes"].sum())
            one |= {"boxes": one["boxes"] + 2 * noise, "scores": noise[:, 0].abs()}
            one["labels"] = one["labels"].where(noise[:, 1] < 0.8, 1)
        return answers

    coco = {"images": [], "annotations": [], "info": {}}
    coco["categories"] = [{"id": at, "name": CLASSES[at]} for at in (1, 2, 3)]
    results = []
    for at, (image, mask) in enumerate(zip(*scenes(40), strict=True)):
        Image.fromarray(image).save(tmp_path / f"{at:02}.png")
        coco["images"].append({"id": at, "file_name": f"{at:02}.png", "height": 96, "width": 160})
        for one in as_results(at, boxes_of(mask)):
            number = len(coco["annotations"]) + 1
            coco["annotations"].append(one | {"id": number, "area": 9, "iscrowd": number % 9 == 0})
        results += as_results(at, sloppy(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)[0])
    (labels := tmp_path / "labels.json").write_text(json.dumps(coco))
    options = {"task": "detection", "relations": ["brightness"], "validity": "none"}
    found = mutamorph.scan(sloppy, tmp_path, labels, **options)
    assert 0.2 < found.notes["clean"]["value"] < 0.7
    assert found.notes["clean"]["value"] == pytest.approx(coco_map(labels, results))
    assert found.relations["kept"][0] == pytest.approx(1)


def test_detr_through_the_workflow_equals_the_library_and_pycocotools(project, real_data):
    transformers = pytest.importorskip("transformers")
    name, photos = "facebook/detr-resnet-50", real_data / "coco/val2017"
    coco = json.loads((real_data / "coco/annotations/instances_val2017.json").read_text())
    coco["images"] = sorted(coco["images"], key=lambda one: one["file_name"])[:3]
    ids = [one["id"] for one in coco["images"]]
    coco["annotations"] = [one for one in coco["annotations"] if one["image_id"] in ids]
    (labels := project.folder / "labels.json").write_text(json.dumps({"info": {}} | coco))
    subject = {
        "task": "detection",
        "data": {"format": "coco", "test": "labels.json", "images": str(photos)},
        "model": {"source": f"hf:{name}"},
        "preprocess": {"resize": 400},
    }
    project.configure(
        {
            "stages": ["failures", "study"],
            "subjects": {"detr": subject},
            "relations": {"use": [{"name": "noise", "sigma": [0.3]}]},
            "validity": {"method": "none"},
        }
    )
    project.run()
    page = (project.results / "report.html").read_text()
    assert "does not support detection" in page
    assert len(project.table("detr/failures")) > 0

    size = {"shortest_edge": 400, "longest_edge": 666}
    processor = transformers.AutoImageProcessor.from_pretrained(name, size=size)
    model, results = transformers.AutoModelForObjectDetection.from_pretrained(name), []
    for photo, own in zip(coco["images"], project.table("detr/sources")["prediction"], strict=True):
        image = Image.open(photos / photo["file_name"]).convert("RGB")
        with torch.no_grad():
            outputs = model(**processor(image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, 0, [image.size[::-1]])
        results += as_results(photo["id"], found)
        best = found["scores"].argsort(descending=True)[: (found["scores"] > 0.05).sum()]
        np.testing.assert_allclose(
            np.stack(own["boxes"][: len(best)]), found["boxes"][best], atol=0.05
        )
        np.testing.assert_array_equal(own["labels"][: len(best)], found["labels"][best])
    relations = project.table("detr/relations")
    clean = relations["accuracy"][0] / relations["kept"][0]
    assert clean == pytest.approx(coco_map(labels, results), abs=1e-6)
