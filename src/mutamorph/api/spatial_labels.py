"""Boxes and masks as a Python call gets them: in memory, as a path, or in a torchvision set."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes
from mutamorph.core.tasks.base import Task
from mutamorph.data.formats.coco import coco_dataset, file_name, read_instances
from mutamorph.data.formats.folders import image_files
from mutamorph.data.formats.request import list_files, wants
from mutamorph.data.formats.voc import with_voc_boxes, with_voc_masks
from mutamorph.data.formats.yolo import with_yolo_boxes
from mutamorph.data.masks import mask_labels
from mutamorph.data.placing import Frame

_SEPARATE = ("NoneType", "StandardTransform")
"""Kinds of `transforms` that do not change an image and its labels together."""


def with_given_labels(data: Dataset, labels: Any, task: Task, images: Any = None) -> Dataset:
    """`images` are those of `data` as they were given, which tell how each has been turned."""
    if isinstance(labels, str | os.PathLike):
        if not isinstance(images, str | os.PathLike):
            raise MutamorphError("labels: a path needs a folder as `images`. Name one.")
        return _from_path(data, Path(images).expanduser(), Path(labels).expanduser(), task)
    each = [] if isinstance(labels, Mapping) else list(labels)
    if len(each) != len(data):
        raise MutamorphError(
            f"labels: there are {len(each)} for {len(data)} images. Give a list with one for each."
        )
    given = images if isinstance(images, list | tuple) else data.items
    shown = [
        image if isinstance(image, Image.Image) else item
        for image, item in zip(given, data.items, strict=True)
    ]
    if wants(task, Boxes):
        found = objects([_boxes(one, shown[row], f"labels[{row}]") for row, one in enumerate(each)])
    else:
        masks = [Path(one) if isinstance(one, str) else _plain(one) for one in each]
        found = mask_labels(masks, shown)
    return replace(data, labels=found, classes=None, numbers_classes=False)


def from_files(source: Any, rows: Sequence[int] | None, task: Task | None) -> Dataset | None:
    """torchvision's COCO and VOC sets, which then need not fit in memory. No task is no labels."""
    reader = getattr(type(source).__getitem__, "__qualname__", "").partition(".")[0]
    is_joint = type(getattr(source, "transforms", None)).__name__ not in _SEPARATE
    if reader not in ("CocoDetection", "VOCDetection", "VOCSegmentation") or is_joint:
        return None
    rows = range(len(source)) if rows is None else rows
    if reader == "CocoDetection":
        photos = [source.coco.imgs[source.ids[row]] for row in rows]
        if task is None:
            return image_files(Path(source.root), list(map(file_name, photos)))
        return coco_dataset(source.coco.dataset, photos, Path(source.root), task, "CocoDetection")
    paths = [Path(source.images[row]) for row in rows]
    data = image_files(Path(source.images[0]).parent, [path.name for path in paths])
    labelled = with_voc_boxes if task and wants(task, Boxes) else with_voc_masks
    return labelled(data, Path(source.targets[0]).parent) if task else data


def _from_path(data: Dataset, folder: Path, path: Path, task: Task) -> Dataset:
    if not path.is_dir():
        coco = read_instances(path, task)
        rows = {name: row for row, name in enumerate(data.names)}
        photos = [photo for photo in coco["images"] if file_name(photo) in rows]
        if not photos:
            raise MutamorphError(
                f"labels: {path} lists none of the images in {folder}, such as {data.names[0]}. "
                "Give the folder that its `file_name`s start from."
            )
        listed = coco_dataset(coco, photos, folder, task, path)
        if listed.labels is None:
            return data
        labels = np.full(len(data), None, object)
        labels[[rows[name] for name in listed.names]] = listed.labels
        fields = {key: getattr(listed, key) for key in ("classes", "numbers_classes")}
        return replace(data, labels=labels, **fields)
    if not wants(task, Boxes):
        return with_voc_masks(data, path)
    return (with_voc_boxes if list_files(path, ["xml"])[0] else with_yolo_boxes)(data, path)


def _boxes(label: Any, image: Any, origin: str) -> Boxes | None:
    if label is None:
        return None
    try:
        corners, classes = np.array(_corners(label["boxes"]), float), _numbers(label["labels"])
        corners = corners.reshape(len(classes), 4)
        is_due = _numbers(label.get("iscrowd", 0 * classes)).reshape(classes.shape) == 0
        if ((classes < 0) | (classes % 1 != 0)).any():
            raise ValueError
    except (KeyError, IndexError, TypeError, ValueError):
        raise MutamorphError(
            f"{origin} must be a mapping with four `boxes` numbers and a class number in `labels` "
            "for each object. If there are none, pass labels=False."
        ) from None
    if corners.size and corners.max() <= 1 and (corners % 1).any():
        raise MutamorphError(f"{origin}: the boxes are shares of the image. Give them in pixels.")
    return Frame.of(image).boxes(corners, classes, is_due, origin)


def _corners(boxes: Any) -> Any:
    """torchvision's `BoundingBoxes` state their format."""
    if not isinstance(boxes, Tensor):
        return [_plain(box) for box in boxes]
    from torchvision.ops import box_convert

    form = getattr(getattr(boxes, "format", None), "name", "xyxy").lower()
    return _plain(box_convert(boxes.as_subclass(Tensor).double(), form, "xyxy"))


def _numbers(values: Any) -> np.ndarray:
    return np.array(_plain(values), float).ravel()


def _plain(values: Any) -> Any:
    return values.numpy(force=True) if isinstance(values, Tensor) else values
