"""PASCAL VOC: the classes in each photo, its boxes, or its mask."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes, MaskLabel
from mutamorph.data.formats.folders import IMAGE_SUFFIXES, image_files, list_images
from mutamorph.data.formats.paired import label_files, stem_of, with_masks
from mutamorph.data.formats.request import (
    Request,
    classes_among,
    labels_from_sets,
    list_files,
    read_bytes,
    read_lines,
    wants,
)
from mutamorph.data.placing import Frame

VOC_CLASSES = (  # noqa: SIM905
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
).split()
_NUMBERED = ["background", *VOC_CLASSES]
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def locate_voc(path: Path, _split: str) -> Path:
    years = [*path.glob("VOC2*/"), *path.glob("VOCdevkit/VOC2*/")]
    if len(years) > 1:
        raise MutamorphError(f"{path} holds several years of VOC. Name one, such as {years[0]}.")
    return years[0] if years else path


def read_voc(request: Request) -> Dataset:
    """A year's folder, one list from its `ImageSets`, or photos beside their XML files."""
    path, has_masks = request.path, wants(request.task, MaskLabel)
    root = path if path.is_dir() else path.parent.parent.parent
    folder = root / ("SegmentationClass" if has_masks else "Annotations")
    if not path.is_dir():
        stems = {line.split()[0] for _, line in read_lines(path)}
        images = replace(_photos(request.image_folder(root / "JPEGImages"), stems), files=[path])
    elif folder.is_dir():
        names, _ = list_files(folder, IMAGE_SUFFIXES if has_masks else ["xml"])
        images = _photos(request.image_folder(root / "JPEGImages"), set(map(stem_of, names)))
    else:
        usual = root / "JPEGImages" if (root / "JPEGImages").is_dir() else root
        images, folder = list_images(request.image_folder(usual)), folder if has_masks else root
        images = replace(images, skipped=[n for n in images.skipped if not n.endswith(".xml")])
    if not request.labelled:
        return images
    if has_masks:
        return with_voc_masks(images, folder)
    if request.task.is_spatial:
        return with_voc_boxes(images, folder)
    files = [folder / f"{name.rpartition('.')[0]}.xml" for name in images.names]
    found = [_parsed(file).findall("object") for file in files]
    every = [set(map(_name, items)) for items in found]
    easy = [set(map(_name, filter(_is_easy, items))) for items in found]
    is_standard = set().union(*every) <= set(VOC_CLASSES)
    unknown = [names - known for names, known in zip(every, easy, strict=True)]
    labels = labels_from_sets(every, VOC_CLASSES if is_standard else None, unknown)
    return replace(images, files=images.files + files, **labels)


def with_voc_boxes(images: Dataset, folder: Path) -> Dataset:
    files = label_files(images.names, folder, ["xml"])
    read = [file and _boxes(file, image) for file, image in zip(files, images.items, strict=True)]
    classes, index = classes_among(name for one in read if one for name in one[1])
    # Somebody's own set of cats and dogs does not number them 8 and 12.
    is_standard = set(classes) <= set(VOC_CLASSES) and (len(classes) > 10 or _is_pascal(files))
    if is_standard:
        index = {name: _NUMBERED.index(classes[at]) for name, at in index.items()}
    labels = [one and replace(one[0], labels=_numbers(one[1], index)) for one in read]
    return replace(
        images,
        labels=objects(labels),
        classes=_NUMBERED if is_standard else classes or None,
        numbers_classes=is_standard,
        files=[*images.files, *filter(None, files)],
    )


def with_voc_masks(images: Dataset, folder: Path) -> Dataset:
    """Masks name no classes, and many sets of other classes borrow VOC's layout."""
    first = [folder.parent / "Annotations" / f"{stem_of(name)}.xml" for name in images.names[:1]]
    is_pascal = _is_pascal([file for file in first if file.is_file()])
    data = with_masks(images, folder, may_be_binary=not is_pascal)
    return replace(data, classes=data.classes or (_NUMBERED if is_pascal else None))


def _photos(folder: Path, stems: set[str]) -> Dataset:
    names = list_files(folder, IMAGE_SUFFIXES)[0] if folder.is_dir() else []
    by_stem = {stem_of(name): name for name in names}
    return image_files(folder, [by_stem.get(stem, f"{stem}.jpg") for stem in sorted(stems)])


def _boxes(file: Path, image: Path) -> tuple[Boxes, list[str]]:
    """The boxes, yet to be numbered, and their names. A person's `part`s are no objects."""
    root = _parsed(file)
    items = root.findall("object")
    try:
        corners = [
            [float(item.findtext(f"bndbox/{key}", "")) for key in _CORNERS] for item in items
        ]
        size = [int(float(root.findtext(f"size/{side}") or 0)) for side in ("height", "width")]
    except ValueError as error:
        raise MutamorphError(
            f"{file}: `size` and each object's `bndbox` need numbers ({error}). Correct it."
        ) from None
    if root.tag != "annotation" or not all(map(_name, items)):
        raise MutamorphError(f"{file} needs an `annotation` with a `name` in each object. Add it.")
    # VOC counts pixels from 1, and a box includes its last.
    corners = [[max(0, left - 1), max(0, top - 1), *rest] for left, top, *rest in corners]
    is_due, stated = list(map(_is_easy, items)), tuple(size) if all(size) else None
    boxes = Frame.of(image).boxes(corners, [], is_due, file, stated)
    return boxes, list(map(_name, items))


def _numbers(names: list[str], index: dict[str, int]) -> np.ndarray:
    return np.array([index[name] for name in names], np.int32)


def _is_pascal(files: Sequence[Path | None]) -> bool:
    first = next(filter(None, files), None)
    return first is not None and "VOC" in _parsed(first).findtext("source/database", "")


def _parsed(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path))
    except ElementTree.ParseError as error:
        raise MutamorphError(f"{path} is not valid XML ({error}). Repair it.") from None


def _name(item: ElementTree.Element) -> str:
    return item.findtext("name", "").strip()


def _is_easy(item: ElementTree.Element) -> bool:
    return item.findtext("difficult", "0").strip().casefold() not in ("1", "true")
