"""COCO's instances files: the classes in each photo, its boxes, or its mask."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import VOID, Boxes, MaskLabel
from mutamorph.core.tasks.base import Task
from mutamorph.data.formats.folders import image_files, list_images
from mutamorph.data.formats.request import Request, labels_from_sets, read_bytes, wants
from mutamorph.data.masks import MOST_CLASSES
from mutamorph.data.placing import Frame

Entry = dict[str, Any]
_POLYGONS = re.compile(rb'"segmentation"\s*:\s*\[[^"}]*\]')


class _Region(NamedTuple):
    label: int
    outline: Any


def read_coco(request: Request) -> Dataset:
    """An `instances_*.json` file, or a folder of photos without labels."""
    path = request.path
    if path.is_dir():
        return list_images(path)
    coco = read_instances(path, request.task)
    if not request.labelled:
        coco["annotations"] = []
    folder = request.image_folder(_usual_folder(path, coco["images"]))
    return replace(coco_dataset(coco, coco["images"], folder, request.task, path), files=[path])


def read_instances(path: Path, task: Task) -> Entry:
    """Its photos are sorted by name."""
    content, keeps_outlines = read_bytes(path), wants(task, MaskLabel)
    if not keeps_outlines:  # Parsing their numbers would take most of the time.
        content = _POLYGONS.sub(b'"segmentation":null', content)
    try:
        coco = json.loads(content, object_hook=partial(_lean, keeps_outlines))
        coco["images"].sort(key=file_name)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _unfit(path, error) from None
    return coco


def coco_dataset(
    coco: Entry, photos: list[Entry], folder: Path, task: Task, origin: object
) -> Dataset:
    try:
        images = image_files(folder, list(map(file_name, photos)))
        by_photo = defaultdict(list)
        for entry in coco.get("annotations") or []:
            by_photo[entry["image_id"]].append(entry)
        if not by_photo:
            return images
        entries = [by_photo[photo["id"]] for photo in photos]
        names = dict(sorted((one["id"], str(one["name"])) for one in coco["categories"]))
        _check_ids(coco, names, origin)
        if not task.is_spatial:
            sets = [{names[entry["category_id"]] for entry in own} for own in entries]
            return replace(images, **labels_from_sets(sets, list(names.values())))
        if photos and not images.items[0].is_file():
            raise MutamorphError(
                f"{origin} lists {images.names[0]}, which is not in {folder}. Name the folder of "
                "the photos as `images`."
            )
        numbers, fields = _numbered(coco, names, has_background=wants(task, MaskLabel))
        label: Callable[..., Any] = _boxes if wants(task, Boxes) else _mask
        if label is _mask and not any(entry.get("segmentation") for entry in coco["annotations"]):
            raise MutamorphError(
                f"{origin} has no outlines. Export it with masks, or set data.labelled: false."
            )
        labels = [
            label(own, numbers, file, _size(photo), f"{origin}, {photo['file_name']}")
            for photo, file, own in zip(photos, images.items, entries, strict=True)
        ]
    except MutamorphError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise _unfit(origin, error) from None
    return replace(images, labels=objects(labels), **fields)


def _lean(keeps_outlines: bool, entry: Entry) -> Entry:
    """Outlines are most of the file, and as lists of numbers they take gigabytes."""
    if outline := entry.get("segmentation"):
        entry["segmentation"] = _compact(outline) if keeps_outlines else None
    return entry


def _compact(outline: Any) -> Any:
    if isinstance(outline, dict):
        return outline
    polygons = [outline] if np.isscalar(outline[0]) else outline
    # pycocotools would take four numbers for a box.
    return [own for own in (np.asarray(one, float).ravel() for one in polygons) if len(own) > 4]


def file_name(photo: Entry) -> str:
    return str(photo["file_name"]).replace("\\", "/")


def _size(photo: Entry) -> tuple[int, int] | None:
    height, width = (int(photo.get(side) or 0) for side in ("height", "width"))
    return (height, width) if height and width else None


def _usual_folder(path: Path, photos: list[Entry]) -> Path:
    """COCO's own layout, and those of the labelling tools."""
    root, split = path.parent.parent, path.stem.rpartition("_")[2]
    usual = [root / split, root / "images" / split, path.parent, path.parent / "images"]
    usual += [root / "images"]
    holding = (one for one in usual for photo in photos[:1] if (one / file_name(photo)).is_file())
    return next(holding, usual[0])


def _check_ids(coco: Entry, names: dict[Any, str], origin: object) -> None:
    if unknown := {entry["category_id"] for entry in coco["annotations"]} - names.keys():
        raise MutamorphError(
            f"{origin}: category_id {unknown.pop()!r} is not among its `categories`. Add it."
        )
    photos = {photo["id"] for photo in coco["images"]}
    if len(photos) < len(coco["images"]):
        raise MutamorphError(f"{origin}: two `images` share an id. Give each its own.")
    if not any(entry["image_id"] in photos for entry in coco["annotations"]):
        raise MutamorphError(f"{origin}: no image_id is the id of one of its `images`. Match them.")


def _numbered(
    coco: Entry, names: dict[Any, str], has_background: bool
) -> tuple[dict[Any, int], dict[str, Any]]:
    """The class number of each category id, and the data set's fields that name them."""
    is_fixed = all(isinstance(key, int) and 0 <= key < MOST_CLASSES for key in names)
    # Roboflow's category 0 is only the parent of the others.
    is_parent = any(one.get("supercategory") == names.get(0) for one in coco["categories"][1:])
    is_unused = is_parent and all(entry["category_id"] != 0 for entry in coco["annotations"])
    is_free = is_unused or names.get(0, "background").strip("_").casefold() == "background"
    shift = int(has_background and not is_free)
    numbers = {key: key + shift if is_fixed else at for at, key in enumerate(names, 1)}
    named = {numbers[key]: name for key, name in names.items()}
    named |= {0: "background"} if has_background else {}
    classes = [named.get(number, str(number)) for number in range(max(named) + 1)]
    return numbers, {"classes": classes, "numbers_classes": is_fixed}


def _boxes(
    entries: list[Entry], numbers: dict[Any, int], file: Path, size: Any, origin: str
) -> Boxes:
    corners = np.array([entry["bbox"] for entry in entries], float).reshape(len(entries), 4)
    corners[:, 2:] += corners[:, :2]
    labels = [numbers[entry["category_id"]] for entry in entries]
    return Frame.of(file).boxes(corners, labels, [not _is_crowd(e) for e in entries], origin, size)


def _mask(
    entries: list[Entry], numbers: dict[Any, int], file: Path, size: Any, origin: str
) -> MaskLabel:
    regions = []
    for entry in entries:
        if outline := entry.get("segmentation") and _compact(entry["segmentation"]):
            label = VOID if _is_crowd(entry) else numbers[entry["category_id"]]
            regions.append(_Region(label, outline))
        elif entry.get("bbox"):
            # Which of its box's pixels are the object's is not known.
            regions.append(_Region(VOID, np.array([entry["bbox"]], float).reshape(1, 4)))
    known = np.array(sorted({0, *(region.label for region in regions)} - {VOID}))
    return MaskLabel(partial(_painted, regions, file, size, origin), known)


def _painted(regions: list[_Region], file: Path, size: Any, origin: str) -> np.ndarray:
    """Smaller objects lie on larger ones, as a cup does on a table, and all lie on crowds."""
    from pycocotools import mask as coding

    frame = Frame.of(file)
    pixels = np.zeros(size or frame.size, np.int16, order="F")
    try:
        runs = [(label, _runs(outline, pixels.shape)) for label, outline in regions]
        for label, own in sorted(runs, key=lambda r: (r[0] != VOID, -int(coding.area(r[1])))):
            pixels[coding.decode(own).view(bool)] = label
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise MutamorphError(
            f"{origin}: a `segmentation` does not fit the image ({error}). Export it again."
        ) from None
    return frame.mask(pixels, origin)


def _runs(outline: Any, size: tuple[int, ...]) -> Any:
    from pycocotools import mask as coding

    if not isinstance(outline, dict):
        return coding.merge(coding.frPyObjects(outline, *size))
    return coding.frPyObjects(outline, *size) if isinstance(outline["counts"], list) else outline


def _is_crowd(entry: Entry) -> bool:
    return bool(int(entry.get("iscrowd") or 0))


def _unfit(origin: object, error: Exception) -> MutamorphError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return MutamorphError(f"{origin} is no COCO instances file ({cause}). Export it as one.")
