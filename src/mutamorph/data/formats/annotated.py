"""Photos whose labels lie in annotation files: PASCAL VOC and COCO."""

import json
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.data.formats.folders import image_files, list_images
from mutamorph.data.formats.request import Request, labels_from_sets, read_bytes, read_lines

VOC_CLASSES = (  # noqa: SIM905
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
).split()


def locate_voc(path: Path, _split: str) -> Path:
    years = [*path.glob("VOC2*/"), *path.glob("VOCdevkit/VOC2*/")]
    if len(years) > 1:
        raise MutamorphError(f"{path} holds several years of VOC. Name one, such as {years[0]}.")
    return years[0] if years else path


def read_voc(request: Request) -> Dataset:
    """A year's folder for all of its photos, or one list from its `ImageSets/Main`."""
    path = request.path
    if path.is_dir():
        root, lists = path, []
        stems = sorted(file.stem for file in (root / "Annotations").glob("*.xml"))
    else:
        root, lists = path.parent.parent.parent, [path]
        stems = sorted({line.split()[0] for _, line in read_lines(path)})
    names = [f"{stem}.jpg" for stem in stems]
    if not request.labelled:
        return image_files(root / "JPEGImages", names, files=lists)
    annotations = [root / "Annotations" / f"{stem}.xml" for stem in stems]
    objects = [_voc_objects(file) for file in annotations]
    is_standard = all(name in VOC_CLASSES for every, _ in objects for name in every)
    labels = labels_from_sets(
        [every for every, _ in objects],
        VOC_CLASSES if is_standard else None,
        unknown=[every - easy for every, easy in objects],
    )
    return image_files(root / "JPEGImages", names, files=lists + annotations, **labels)


def read_coco(request: Request) -> Dataset:
    """An `instances_*.json` file, or a folder of photos without labels."""
    path = request.path
    if path.is_dir():
        return list_images(path)
    content = read_bytes(path)
    try:
        # Outlines are most of the file, and holding them takes gigabytes.
        coco = json.loads(content, object_hook=lambda entry: entry | {"segmentation": None})
        categories = dict(sorted((entry["id"], entry["name"]) for entry in coco["categories"]))
        photos = sorted((entry["file_name"], entry["id"]) for entry in coco["images"])
        present = defaultdict(set)
        for entry in coco.get("annotations", []):
            present[entry["image_id"]].add(categories[entry["category_id"]])
    except (ValueError, KeyError, TypeError) as error:
        raise MutamorphError(f"{path} is no COCO instances file ({error!r}).") from None
    sets = [present[photo] for _, photo in photos]
    labels = labels_from_sets(sets, list(categories.values())) if present else {}
    folder = request.image_folder(path.parent.parent / path.stem.rpartition("_")[2])
    return image_files(folder, [name for name, _ in photos], files=[path], **labels)


def _voc_objects(path: Path) -> tuple[set[str], set[str]]:
    """The classes of all objects, and of those that are not marked difficult."""
    try:
        objects = ElementTree.fromstring(read_bytes(path)).findall("object")
    except ElementTree.ParseError as error:
        raise MutamorphError(f"{path} is not valid XML ({error}). Repair it.") from None
    names = {item: item.findtext("name", "").strip() for item in objects}
    easy = [item for item in objects if item.findtext("difficult", "0").strip() != "1"]
    return set(names.values()), {names[item] for item in easy}
