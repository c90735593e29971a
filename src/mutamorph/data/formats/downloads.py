"""torchvision's data sets by name. They are downloaded once and kept as arrays or photo lists."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from mutamorph.core.dataset import Dataset, objects, positions
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import atomic
from mutamorph.data.formats.request import Request, labels_from_array
from mutamorph.data.images import pixels_of, to_pillow

DOWNLOADS = Path("resources/downloads")
_SMALL_IMAGE = 3 * 96 * 96
WITHOUT_SPLITS = (
    "Caltech101", "Caltech256", "EuroSAT", "INaturalist", "Omniglot", "SBU", "SEMEION", "SUN397",
)  # fmt: skip


def stored_part(name: str, split: str) -> str:
    """Every split of a set that has none names the same data, and so gets a share of it."""
    return "all" if name in WITHOUT_SPLITS else split


def download_folder(name: str, split: str) -> Path:
    return DOWNLOADS / name / f"{stored_part(name, split)}.unpacked"


def download(name: str, split: str) -> None:
    """Stores a split so that no later job needs torchvision or the network."""
    source = _open(name, split)
    small, labels = [], []
    with atomic(download_folder(name, split)) as folder:
        folder.mkdir()
        shapes = set()
        for index, (image, label) in enumerate(source):
            pixels = pixels_of(image)
            shapes.add(pixels.shape)
            labels.append(label)
            small.append(pixels)
            if len(shapes) > 1 or pixels.size > _SMALL_IMAGE:
                for position, waiting in enumerate(small, index + 1 - len(small)):
                    to_pillow(waiting).save(folder / f"{position}.png", compress_level=1)
                small = []
        if np.array(labels).dtype == object:
            raise MutamorphError(f"data.name: {name}'s labels are not numbers. Use its own format.")
        classes = np.array([str(name) for name in getattr(source, "classes", [])], str)
        np.savez(folder / "arrays.npz", images=np.array(small), labels=labels, classes=classes)


def read_download(request: Request) -> Dataset:
    folder = download_folder(str(request.data.name), str(request.path))
    with np.load(folder / "arrays.npz") as arrays:
        items, labels, classes = arrays["images"], arrays["labels"], arrays["classes"].tolist()
    if items.size == 0:
        items = objects([folder / f"{index}.png" for index in range(len(labels))])
    fields = labels_from_array(labels, request.task, folder) if request.labelled else {}
    # MNIST calls its classes "0 - zero" and so on.
    if request.task.is_exclusive and classes and not classes[0].startswith("0 - "):
        fields = {"labels": labels.astype(np.int64), "classes": classes}
    return Dataset(positions(len(items)), items, **fields)


def _open(name: str, split: str) -> Any:
    from torchvision import datasets

    if name not in datasets.__all__:
        raise MutamorphError(
            f"data.name: torchvision has no '{name}'. {suggest(name, datasets.__all__)}"
        )
    kind = getattr(datasets, name)
    accepted = set(inspect.signature(kind).parameters)
    if name in ("EMNIST", "QMNIST"):
        accepted |= {"train", "download"}  # They pass these on to MNIST.
    variant, _, part = split.rpartition("-") if name == "EMNIST" else (split, "", split)
    if name == "EMNIST" and not variant:
        raise MutamorphError(f"data: write EMNIST's splits as `{split}-train` and `{split}-test`.")
    if "train" in accepted and part not in ("train", "test"):
        raise MutamorphError(f"data: {name} has no split '{part}'. Use `train` or `test`.")
    if name not in WITHOUT_SPLITS and not accepted & {"train", "split"}:
        raise MutamorphError(f"data.name: {name} has no splits to download. Use another format.")
    options = {"train": part == "train", "split": variant, "download": True}
    try:
        return kind(DOWNLOADS / name, **{key: options[key] for key in options if key in accepted})
    except (RuntimeError, OSError, ValueError, TypeError) as error:
        raise MutamorphError(
            f"data.name: torchvision could not fetch {name} ({str(error).splitlines()[0]}). Check "
            f"the connection, or put its files in {DOWNLOADS / name}."
        ) from None
