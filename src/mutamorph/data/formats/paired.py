"""Images with a label file each, matched by stem, and the folders of masks that are kept so."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import MaskLabel
from mutamorph.data.formats.folders import IMAGE_SUFFIXES, list_images
from mutamorph.data.formats.request import Request, list_files, read_lines, wants
from mutamorph.data.masks import mask_labels

NAME_FILES = ("classes.txt", "class_names.txt", "obj.names")
_MASK_FOLDERS = ("masks", "annotations", "labels")


def read_masks(request: Request) -> Dataset:
    folder, masks = image_and_label_folders(request, _MASK_FOLDERS)
    images = list_images(folder)
    if not (request.labelled and wants(request.task, MaskLabel)):
        return images
    if masks is None:
        raise MutamorphError(
            f"{request.path} has no folders `images` and `masks`. Name the folder of the masks, "
            "and set data.images to that of the images."
        )
    return with_masks(images, masks)


def with_masks(images: Dataset, folder: Path, may_be_binary: bool = True) -> Dataset:
    masks = label_files(images.names, folder, IMAGE_SUFFIXES)
    if own := set(images.items).intersection(masks):
        raise MutamorphError(f"{min(own)} is among the images. Give masks a folder of their own.")
    listing = nearest(folder, NAME_FILES)
    return replace(
        images,
        labels=mask_labels(masks, images.items, may_be_binary),
        classes=(listing and [name for _, name in read_lines(listing)]) or None,
        numbers_classes=True,
        files=[*images.files, *filter(None, [listing, *masks])],
    )


def image_and_label_folders(request: Request, usual: Sequence[str]) -> tuple[Path, Path | None]:
    """The labels lie in a tree like that of `images`, under one of the `usual` names."""
    path = request.path
    if request.data.images:
        return request.image_folder(path), path
    folder = path / "images" if (path / "images").is_dir() else path
    return folder, next((tree for tree in twins(folder, usual) if tree.is_dir()), None)


def twins(path: Path, names: Sequence[str]) -> list[Path]:
    """The path with each name in place of its last `images`."""
    trees = [tree for tree in (path, *path.parents) if tree.name == "images"][:1]
    return [tree.with_name(name) / path.relative_to(tree) for tree in trees for name in names]


def label_files(names: np.ndarray, folder: Path, suffixes: Collection[str]) -> list[Path | None]:
    """For each image, the file with its stem, or with its stem and `_mask`."""
    by_stem: dict[str, list[Path]] = {}
    for name in list_files(folder, suffixes)[0] if folder.is_dir() else ():
        by_stem.setdefault(stem_of(name), []).append(folder / name)
    found = [by_stem.get(f"{stem}_mask") or by_stem.get(stem, []) for stem in map(stem_of, names)]
    if rivals := next((files for files in found if len(files) > 1), None):
        raise MutamorphError(f"{rivals[0]} and {rivals[1].name} label one image. Remove one.")
    if len(names) and not any(found):
        kind = "png" if "png" in suffixes else min(suffixes)
        raise MutamorphError(
            f"{folder} holds no labels for the images, such as {stem_of(names[0])}.{kind}. Name "
            "each file as its image is named, or set data.labelled: false."
        )
    return [files[0] if files else None for files in found]


def stem_of(name: str) -> str:
    """macOS and other systems store an accent in different ways."""
    return unicodedata.normalize("NFC", name.rpartition(".")[0])


def nearest(folder: Path, names: Sequence[str]) -> Path | None:
    """A file with one of these names, in the folder or up to two above it."""
    places = (place / name for place in (folder, *folder.parents[:2]) for name in names)
    return next((file for file in places if file.is_file()), None)
