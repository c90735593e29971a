"""YOLO's labels: a text file for each image, with a line for each object."""

from dataclasses import replace
from os.path import commonpath, normpath
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.delimited import read_text
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes
from mutamorph.data.formats.folders import image_files, list_images
from mutamorph.data.formats.paired import (
    NAME_FILES,
    image_and_label_folders,
    label_files,
    nearest,
    twins,
)
from mutamorph.data.formats.request import Request, read_lines, wants
from mutamorph.data.masks import MOST_CLASSES

_YAML = (".yaml", ".yml")
_SPLIT_KEYS = {"test": ("test", "val"), "validation": ("val",), "train": ("train",)}
_OVERHANG = 0.1


def locate_yolo(path: Path, split: str) -> Path:
    """A YAML file stands for the images that it names for the split."""
    if path.is_dir() and (path / "data.yaml").is_file():
        path /= "data.yaml"
    if path.suffix.lower() not in _YAML or not path.is_file():
        return path
    settings = _settings(path)
    named = next(filter(None, map(settings.get, _SPLIT_KEYS[split])), None)
    named = named[0] if isinstance(named, list) and len(named) == 1 else named
    if isinstance(named, str):
        named, root = named.replace("\\", "/"), path.parent / str(settings.get("path", ""))
        # `path` is often that of another machine, and Roboflow writes one `../` too many.
        for place in (root / named, path.parent / named.removeprefix("../"), path.parent / named):
            if place.exists():
                return Path(normpath(place))
    raise MutamorphError(
        f"data.{split}: {path} names no one folder that exists as `{_SPLIT_KEYS[split][-1]}` or "
        f"`{split}` ({named}). Name the folder of the images in its place."
    )


def read_yolo(request: Request) -> Dataset:
    """A folder of images, or a text file that lists them."""
    if request.path.is_file():
        folder, images = _listed(request.path)
        labels = next((tree for tree in twins(folder, ["labels"]) if tree.is_dir()), None)
    else:
        folder, labels = image_and_label_folders(request, ["labels"])
        images = list_images(folder)
    images = replace(images, skipped=[name for name in images.skipped if name[-4:] != ".txt"])
    if not (request.labelled and wants(request.task, Boxes)):
        return images
    written = (Path(getattr(request.data, split)).expanduser() for split in request.data.splits)
    listing = next((path for path in written if path.suffix.lower() in _YAML), None)
    return with_yolo_boxes(images, labels or folder, listing)


def with_yolo_boxes(images: Dataset, folder: Path, listing: Path | None = None) -> Dataset:
    files = label_files(images.names, folder, ["txt"])
    listing = listing or nearest(folder, ["data.yaml", "dataset.yaml", *NAME_FILES])
    settings = _settings(listing) if listing else {}
    classes = _classes(settings.get("names"), listing)
    labels = [_boxes(file, classes, has_keypoints="kpt_shape" in settings) for file in files]
    return replace(
        images,
        labels=objects(labels),
        classes=classes,
        numbers_classes=True,
        files=[*images.files, *filter(None, [listing, *files])],
    )


def _listed(path: Path) -> tuple[Path, Dataset]:
    files = sorted({path.parent / line.replace("\\", "/") for _, line in read_lines(path)})
    if (lost := [file for file in files if not file.is_file()]) or not files:
        cause = f"{lost[0]} is no file" if lost else "it is empty"
        raise MutamorphError(f"{path}: {cause}. List an image a line, relative to the list.")
    folder = Path(commonpath([file.parent for file in files]))
    names = [file.relative_to(folder).as_posix() for file in files]
    return folder, image_files(folder, names, files=[path])


def _settings(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in _YAML:
        return {"names": [name for _, name in read_lines(path)]}
    try:
        # This loader keeps all values as text, so that the class `no` is no boolean.
        settings = yaml.load(read_text(path), yaml.BaseLoader)
        return {key: own for key, own in settings.items() if own not in ("null", "~")}
    except (yaml.YAMLError, AttributeError) as error:
        cause = " ".join(str(error).split()) if isinstance(error, yaml.YAMLError) else "no keys"
        raise MutamorphError(f"{path} is no YOLO data file ({cause}). Repair it.") from None


def _classes(names: Any, origin: Path | None) -> list[str] | None:
    if isinstance(names, dict) and names and all(map(str.isdecimal, names)):
        named = {int(number): name for number, name in names.items()}
        names = [named.get(number, str(number)) for number in range(max(named) + 1)]
    if names and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise MutamorphError(f"{origin}: write `names` as a list, such as [cat, dog].")
    return names or None


def _boxes(file: Path | None, classes: list[str] | None, has_keypoints: bool) -> Boxes:
    """As in YOLO, no file means no objects, and a repeated line counts once."""
    rows: dict[tuple[float, ...], None] = {}
    for number, line in read_lines(file) if file else ():
        try:
            values = [float(word) for word in line.split()][: 5 if has_keypoints else None]
        except ValueError:
            values = []
        is_shares = all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values[1:])
        if len(values) < 5 or len(values) % 2 == 0 or not is_shares:
            raise MutamorphError(
                f"{file}, line {number}: '{line:.60}' is no object. Write a class number, then the "
                "centre, width and height, or a polygon, in shares of the image: 0 0.5 0.5 0.2 0.1"
            )
        count = len(classes) if classes else MOST_CLASSES
        if values[0] % 1 or not 0 <= values[0] < count:
            raise MutamorphError(
                f"{file}, line {number}: classes are numbered from 0 to {count - 1}, and this is "
                f"{values[0]:g}. Correct it, or the list of names."
            )
        points = np.reshape(values[1:], (-1, 2))
        if len(points) == 2:
            points = points[0] + np.outer([-0.5, 0.5], points[1])
        rows[values[0], *points.min(0), *points.max(0)] = None
    table = np.array(list(rows), np.float32).reshape(-1, 5)
    labels, scores = table[:, 0].astype(np.int32), np.ones(len(table), np.float32)
    return Boxes(size=(1, 1), boxes=table[:, 1:], labels=labels, scores=scores)
