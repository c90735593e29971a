"""Images in folders: by class, unlabelled, Caltech's and UTKFace's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError, some
from mutamorph.data.formats.request import Request, labels_from_names, list_files

# Formats that Pillow may not decode are listed too: they must fail by name, not vanish.
IMAGE_SUFFIXES = frozenset(
    "jpg jpeg jpe jfif png bmp gif tif tiff webp ppm pgm pbm pnm jp2 avif heic heif jxl".split()  # noqa: SIM905
)


def image_files(folder: Path, names: Sequence[str], **fields: Any) -> Dataset:
    return Dataset(objects(names), objects([folder / name for name in names]), **fields)


def class_of(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def list_images(folder: Path) -> Dataset:
    names, others = list_files(folder, IMAGE_SUFFIXES)
    if not names:
        held = f", only {some(others)}" if others else ""
        raise MutamorphError(f"{folder} holds no images{held}. Check the path and data.format.")
    return image_files(folder, names, skipped=others)


def read_folder(request: Request) -> Dataset:
    images = list_images(request.path)
    return images if request.task.is_spatial else _by_folder(images, request)


def locate_caltech(path: Path, _split: str) -> Path:
    return next(path.glob("*_ObjectCategories"), path)


def read_caltech(request: Request) -> Dataset:
    images = list_images(request.path)
    kept = [row for row, name in enumerate(images.names) if class_of(name) != "BACKGROUND_Google"]
    return _by_folder(images.take(kept), request)


def read_utkface(request: Request) -> Dataset:
    images = list_images(request.path)
    ages = [re.match(r"(\d{1,3})_", path.name) for path in images.items]
    if odd := [name for name, age in zip(images.names, ages, strict=True) if not age]:
        raise MutamorphError(
            f"{request.path}: UTKFace names start with the age, as in 25_0_1_2017.jpg, but "
            f"{some(odd)} do not. Rename or remove them."
        )
    names = [age[1] for age in ages if age]
    return replace(images, **labels_from_names(names, request.task, request.path))


def _by_folder(images: Dataset, request: Request) -> Dataset:
    names = [class_of(name) for name in images.names] if request.labelled else []
    labels = labels_from_names(names, request.task, request.path)
    return replace(images, has_sorted_classes=True, **labels)
