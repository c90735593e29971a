"""Boxes and masks from files and from memory, against pycocotools, Pillow and plain numbers."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from pycocotools import mask as coding
from pycocotools.coco import COCO
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms, tv_tensors

from mutamorph.api.inputs import given_inputs
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import VOID
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.classes import spatial_classes, with_output_labels
from mutamorph.data.settings import DataConfig, DataSpec
from mutamorph.data.splits import read_split

DETECTION, SEGMENTATION = TASKS["detection"], TASKS["segmentation"]
HEIGHT, WIDTH = 20, 40
MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
MASK[2:8, 4:20], MASK[10:, 30:], MASK[0] = 1, 2, 255
CLASSES = np.where(MASK == 255, VOID, MASK.astype(int))
XML = """<annotation><source><database>{}</database></source>
<size><width>40</width><height>20</height></size>
<object><name>person</name><part><name>head</name>
<bndbox><xmin>6</xmin><ymin>4</ymin><xmax>7</xmax><ymax>5</ymax></bndbox></part>
<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>20</xmax><ymax>8</ymax></bndbox></object>
<object><name>cat</name><difficult>1</difficult>
<bndbox><xmin>31</xmin><ymin>11</ymin><xmax>40.0</xmax><ymax>20</ymax></bndbox></object>
</annotation>"""
BOXES = [[4, 2, 20, 8], [30, 10, 40, 20]]


def read(task, form, test, **keys):
    data = DataConfig(format=form, test=str(test), **keys)
    return read_split(DataSpec(data=data, task=task), "test")


def save(path, content=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        content = np.zeros_like(MASK) if content is None else content
        image = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        image.save(path, **options)
    return path


def coco_file(root, ids=(1, 3), parent=None):
    """A table with a cup on it, a crowd, and a second photo with nothing in it."""
    cup = coding.encode(np.asfortranarray(MASK == 1))
    outlines = [
        (ids[1], 0, [4, 2, 16, 6], cup | {"counts": cup["counts"].decode()}),
        (ids[0], 0, [1, 1, 27, 15], [[1, 1, 28, 1.5, 25, 16, 2, 12], [0, 0, 5, 5]]),
        (ids[0], 1, [35, 0, 5, 20], {"size": [HEIGHT, WIDTH], "counts": [700, 100]}),
    ]
    keys = ("category_id", "iscrowd", "bbox", "segmentation")
    names = dict(zip(ids, ("table", "cup"), strict=True))
    content = {
        "images": [
            {"id": at, "file_name": save(root / "val" / name).name, "height": 20, "width": 40}
            for at, name in enumerate(["a.png", "b.png"])
        ],
        "categories": [{"id": 0, "name": parent}] * bool(parent)
        + [{"id": at, "name": name, "supercategory": parent} for at, name in names.items()],
        "annotations": [
            dict(zip(keys, one, strict=True), image_id=0, id=at) for at, one in enumerate(outlines)
        ],
    }
    return save(root / "annotations" / "instances_val.json", json.dumps(content))


def voc_folder(root, database="The VOC2012 Database"):
    year = root / "VOCdevkit" / "VOC2012"
    palette = Image.fromarray(MASK)
    palette.putpalette(np.random.default_rng(0).bytes(768))
    save(year / "JPEGImages" / "a.jpg")
    save(year / "SegmentationClass" / "a.png", palette)
    save(year / "Annotations" / "a.xml", XML.format(database))
    for kind in ("Main", "Segmentation"):
        save(year / "ImageSets" / kind / "val.txt", "a\n")
    return year


def test_coco_boxes_keep_their_ids_and_meet_a_named_model_by_name(tmp_path):
    data = read("detection", "coco", path := coco_file(tmp_path))
    first, empty = data.labels
    assert first.boxes.tolist() == [[4, 2, 20, 8], [1, 1, 28, 16], [35, 0, 40, 20]]
    assert (first.labels.tolist(), first.scores.tolist()) == ([3, 1, 1], [1, 1, 0])
    assert (first.size, empty.boxes.shape, data.files) == ((HEIGHT, WIDTH), (0, 4), [path])
    assert spatial_classes(None, None, 0, data) == ["0", "table", "2", "cup"]
    assert with_output_labels(data, ["Cup", "Table"]).labels[0].labels.tolist() == [0, 1, 1]


@pytest.mark.parametrize(("ids", "parent"), [((1, 2), None), ((0, 1), None), ((1, 2), "things")])
def test_coco_masks_are_those_of_pycocotools(tmp_path, ids, parent):
    data = read("segmentation", "coco", path := coco_file(tmp_path, ids, parent))
    coco = COCO(path)
    coco.anns[1]["segmentation"].pop()
    wanted = np.zeros((HEIGHT, WIDTH), int)
    for entry, label in ((2, VOID), (1, 1), (0, 2)):
        wanted[coco.annToMask(coco.anns[entry]) > 0] = label
    assert data.classes == ["background", "table", "cup"]
    np.testing.assert_array_equal(data.labels[0].read(), wanted)
    named = with_output_labels(data, ["cup", "table", "__background__"]).labels
    np.testing.assert_array_equal(named[0].read(), np.array([2, 1, 0, VOID])[wanted])
    assert (named[1].read() == 2).all()


def test_voc_boxes_and_masks(tmp_path):
    year = voc_folder(tmp_path)
    [boxes] = read("detection", "voc", tmp_path).labels
    assert boxes.boxes.tolist() == BOXES
    assert (boxes.labels.tolist(), boxes.scores.tolist()) == ([15, 8], [1, 0])
    save(year / "Annotations" / "a.xml", XML.format("VOC").replace("cat", "sofa"))
    [named] = with_output_labels(read("detection", "voc", year), ["couch", "person"]).labels
    assert named.labels.tolist() == [1, 0]
    masks = read("segmentation", "voc", year / "ImageSets" / "Segmentation" / "val.txt")
    np.testing.assert_array_equal(masks.labels[0].read(), CLASSES)
    assert masks.classes[:3] == ["background", "aeroplane", "bicycle"]
    assert year / "SegmentationClass" / "a.png" in masks.files


def test_other_sets_in_the_voc_layout_do_not_get_its_numbers(tmp_path):
    data = read("detection", "voc", voc_folder(tmp_path, "Unknown"))
    assert [data.classes[label] for label in data.labels[0].labels] == ["person", "cat"]
    with pytest.raises(MutamorphError, match=r"data\.classes"):
        spatial_classes(None, None, 0, data)
    assert read("segmentation", "voc", tmp_path).classes is None


@pytest.mark.parametrize("test", ["data.yaml", ".", "valid", "valid/images", "valid/list.txt"])
def test_yolo(tmp_path, test):
    names = save(tmp_path / "data.yaml", "val: ../valid/images\ntest:\nnames: {0: no, 1: yes}")
    for stem in "ab":
        save(tmp_path / "valid" / "images" / f"{stem}.1.png")
    save(tmp_path / "valid" / "list.txt", "./images/a.1.png\n./images/b.1.png")
    lines = "1 0.3 0.25 0.4 0.3\r\n\r\n0 .75 .5 1 .6 .8 1\n1 0.3 0.25 0.4 0.3"
    file = save(tmp_path / "valid" / "labels" / "a.1.txt", lines)
    data = read("detection", "yolo", tmp_path / test)
    np.testing.assert_allclose(data.labels[0].shares * [40, 20, 40, 20], BOXES, atol=1e-5)
    assert [one.labels.tolist() for one in data.labels] == [[1, 0], []]
    assert data.classes == ["no", "yes"]
    assert {names, file} <= set(data.files)


@pytest.mark.parametrize(
    "line", ["0 12 5 16 6", "0 .3 .2 .4 .3 .9", "2 .3 .2 .4 .3", "cat 0 0 1 1"]
)
def test_a_bad_yolo_line_is_named(tmp_path, line):
    save(tmp_path / "a.png")
    save(tmp_path / "classes.txt", "cat\ndog")
    save(tmp_path / "a.txt", f"0 .5 .5 1 1\n{line}")
    with pytest.raises(MutamorphError, match=r"a\.txt, line 2"):
        read("detection", "yolo", tmp_path)


@pytest.mark.parametrize(
    ("mask", "wanted"),
    [
        (MASK, CLASSES),
        (MASK.astype(np.uint16), CLASSES),
        (np.dstack([MASK] * 3), CLASSES),
        (MASK.repeat(2, 0).repeat(2, 1), CLASSES.repeat(2, 0).repeat(2, 1)),
        (MASK == 1, MASK == 1),
        ((MASK == 1) * np.uint8(255), MASK == 1),
        (np.dstack([MASK, MASK, 0 * MASK]), "holds colours"),
        (MASK[:, :20], "another shape"),
    ],
)
def test_mask_folders(tmp_path, mask, wanted):
    for stem in "ab":
        save(tmp_path / "images" / f"{stem}.jpg")
    save(tmp_path / "masks" / "a_mask.png", mask)
    if isinstance(wanted, str):
        with pytest.raises(MutamorphError, match=f"a_mask.png.*{wanted}"):
            read("segmentation", "masks", tmp_path)
        return
    data = read("segmentation", "masks", tmp_path)
    np.testing.assert_array_equal(data.labels[0].read(), wanted)
    assert data.labels[1] is None


def test_numbers_beyond_the_models_classes_are_refused():
    data = given_inputs([MASK], [MASK], SEGMENTATION).data
    assert spatial_classes(None, None, 3, data) is None
    with pytest.raises(MutamorphError, match="up to 2, and the model only up to 1"):
        spatial_classes(None, None, 2, data)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_turn_with_their_image(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    with Image.open(path := save(tmp_path / "a.png", MASK, exif=exif)) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
        [mask] = given_inputs([image], [MASK], SEGMENTATION).data.labels
        [boxes] = given_inputs([image], [{"boxes": BOXES, "labels": [1, 2]}], DETECTION).data.labels
        np.testing.assert_array_equal(mask.read() % 256, upright)
    assert boxes.boxes.tolist() == [list(Image.fromarray(upright == n).getbbox()) for n in (1, 2)]
    for drawn in [upright, MASK][: 1 + (orientation > 4)]:
        [mask] = given_inputs([path], [drawn], SEGMENTATION).data.labels
        np.testing.assert_array_equal(mask.read() % 256, upright)


def test_class_labels_are_never_taken_for_boxes(tmp_path):
    save(tmp_path / "cats" / "a.png")
    assert read("detection", "folder", tmp_path).labels is None
    assert given_inputs(datasets.ImageFolder(tmp_path), None, DETECTION).data.labels is None
    np.savez(arrays := tmp_path / "set.npz", images=MASK[None], labels=[1])
    table = save(tmp_path / "set.csv", "file,label\ncats/a.png,cat")
    for form, path in (("numpy", arrays), ("table", table), ("caltech", tmp_path)):
        with pytest.raises(MutamorphError, match="labelled: false"):
            read("detection", form, path)
        assert read("detection", form, path, labelled=False).labels is None


def test_labels_in_memory():
    boxes = tv_tensors.BoundingBoxes([[4, 2, 16, 6]], format="XYWH", canvas_size=MASK.shape)
    crowd = {"boxes": boxes, "labels": torch.tensor([7]), "iscrowd": torch.tensor([1])}
    labels = [crowd, {"boxes": [], "labels": []}, None]
    first, empty, missing = given_inputs([MASK] * 3, labels, DETECTION).data.labels
    assert (first.boxes.tolist(), *first.labels, *first.scores) == (BOXES[:1], 7, 0)
    assert (len(empty.boxes), missing) == (0, None)
    masks = torch.tensor(np.where(MASK == 255, -100, CLASSES))[None, None]
    pairs = torch.utils.data.TensorDataset(torch.zeros(1, 3, HEIGHT, WIDTH), masks)
    [mask] = given_inputs(pairs, None, SEGMENTATION).data.labels
    np.testing.assert_array_equal(mask.read(), CLASSES)
    for box, cause in (([9, 9, 5, 5], "no left, top"), ([0.1, 0.1, 0.5, 0.5], "shares")):
        with pytest.raises(MutamorphError, match=cause):
            given_inputs([MASK], [{"boxes": [box], "labels": [1]}], DETECTION)


def test_labels_as_a_path(tmp_path):
    path, year = coco_file(tmp_path), voc_folder(tmp_path)
    shutil.move(tmp_path / "val" / "b.png", tmp_path / "val" / "0.png")
    save(tmp_path / "yolo" / "a.txt", "5 .5 .5 1 1")
    for labels, wanted in ((path, [3, 1, 1]), (year / "Annotations", [15, 8]), ("yolo", [5])):
        found = given_inputs(tmp_path / "val", tmp_path / labels, DETECTION).data.labels
        assert (found[1].labels.tolist(), found[0] is None) == (wanted, labels != "yolo")
    masks = given_inputs(tmp_path / "val", year / "SegmentationClass", SEGMENTATION).data.labels
    np.testing.assert_array_equal(masks[1].read(), CLASSES)


def test_torchvisions_sets(tmp_path):
    path, transform = coco_file(tmp_path), transforms.ToTensor()
    voc_folder(tmp_path)
    coco = datasets.CocoDetection(tmp_path / "val", path, transform)
    loader = DataLoader(Subset(coco, [1, 0]), collate_fn=list)
    given = given_inputs(loader, None, DETECTION)
    assert (given.transform, given.data.names.tolist()) == (transform, ["b.png", "a.png"])
    assert given.data.labels[1].labels.tolist() == [one["category_id"] for one in coco[0][1]]
    voc = datasets.VOCDetection(tmp_path, image_set="val")
    assert given_inputs(voc, None, DETECTION).data.labels[0].boxes.tolist() == BOXES
    voc = datasets.VOCSegmentation(tmp_path, image_set="val")
    [mask] = given_inputs(voc, None, SEGMENTATION).data.labels
    np.testing.assert_array_equal(mask.read() % 256, voc[0][1])
