"""From the images, rows or texts that people have in memory to a data set."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from torch import Tensor
from torch.utils import data as torch_data

from mutamorph.api.spatial_labels import from_files, with_given_labels
from mutamorph.config.load import parse
from mutamorph.core.class_names import class_name
from mutamorph.core.dataset import Dataset, Decoding, objects, positions
from mutamorph.core.errors import MutamorphError
from mutamorph.core.spatial.answers import Boxes
from mutamorph.core.tasks.base import NO_CLASS, Task
from mutamorph.data.formats.arrays import as_pixels
from mutamorph.data.formats.request import labels_from_array, labels_from_names, wants
from mutamorph.data.frames import from_frames
from mutamorph.data.images import pixels_of, surveyed
from mutamorph.data.settings import DataConfig, DataSpec, Split
from mutamorph.data.splits import read_split

_IMAGE_KEYS, _LABEL_KEYS = ("image", "img", "pixel_values", "x"), ("label", "labels", "target", "y")


class Given(NamedTuple):
    data: Dataset
    transform: Any = None
    """A torch data set's own, which was taken off so that relations change the raw images."""
    classes: list[str] | None = None
    """A torch data set's own names for its label numbers."""


class Inputs(NamedTuple):
    """Test inputs that are no images."""

    modality: str
    values: Any


def one_kind(images: Any, rows: Any, texts: Any) -> Any:
    """The test inputs, from a call's three arguments for them."""
    if sum(given is not None for given in (images, rows, texts)) != 1:
        raise MutamorphError("Give one of `images`, `rows` and `texts`, and labels as `labels`.")
    if isinstance(images, pd.DataFrame | pd.Series):
        raise MutamorphError("images: pass a DataFrame as `rows`, and strings as `texts`.")
    if images is not None:
        return images
    return Inputs("text", texts) if rows is None else Inputs("table", rows)


def given_splits(
    splits: Mapping[Split, tuple[Any, Any]], task: Task, **reading: Any
) -> dict[Split, Given]:
    """The other splits hold the kind of input that the test split does."""
    test = splits["test"][0]
    if not isinstance(test, Inputs):
        return {split: given_inputs(*pair, task, **reading) for split, pair in splits.items()}
    values = [test.values if split == "test" else own for split, (own, _) in splits.items()]
    parts = from_frames(values) if test.modality == "table" else list(map(_texts, values))
    return {
        split: Given(
            data if labels is None or labels is False else _with_labels(data, labels, task)
        )
        for (split, (_, labels)), data in zip(splits.items(), parts, strict=True)
    }


def _texts(values: Any) -> Dataset:
    if isinstance(values, str | os.PathLike | pd.DataFrame) or not (texts := list(values)):
        raise MutamorphError("texts: give a list of at least one string.")
    for row in (row for row, text in enumerate(texts) if not isinstance(text, str)):
        raise MutamorphError(f"texts[{row}] is {texts[row]!r:.40}. Give only strings.")
    return Dataset(positions(len(texts)), objects(list(map(str, texts))), modality="text")


def given_inputs(
    images: Any,
    labels: Any,
    task: Task,
    *,
    keep_transform: bool = False,
    pixel_range: Sequence[float] | None = None,
    background: str | None = None,
) -> Given:
    """`labels` replace the images' own, and `False` drops them."""
    reading = {"pixel_range": pixel_range, "background": background, "labelled": labels is None}
    folder = parse(DataConfig, {"format": "folder", "test": ".", **reading})
    decoding = Decoding(folder.pixel_range, folder.background)
    if isinstance(images, str | os.PathLike):
        folder = folder.model_copy(update={"test": os.fspath(images)})
        given = Given(read_split(DataSpec(data=folder, task=task.name), "test"))
    elif isinstance(images, torch_data.Dataset | torch_data.DataLoader):
        given = _from_torch(images, task, decoding, keep_transform, wants_labels=labels is None)
    else:
        images = images if isinstance(images, np.ndarray | Tensor) else list(images)
        given = Given(_in_memory(images, decoding))
    data = given.data
    if labels is not None and labels is not False:
        data = _with_labels(data, labels, task, images)
    return given._replace(data=data)


def as_pair(split: Any) -> tuple[Any, Any]:
    """`(images, labels)`, from such a pair or from images that bring their own labels."""
    return split if isinstance(split, tuple) and len(split) == 2 else (split, None)


def _in_memory(images: Any, decoding: Decoding) -> Dataset:
    if len(images) == 0:
        raise MutamorphError("images: there are none. Give at least one.")
    if not isinstance(images, list):
        return Dataset(positions(len(images)), as_pixels([_array(images)], "images", decoding)[0])
    if all(isinstance(image, str | os.PathLike) for image in images):
        names, files = objects(list(map(os.fspath, images))), objects(list(map(Path, images)))
        return Dataset(names, files, decoding=surveyed(files, decoding))
    pixels = _each_image(images, decoding)
    is_even = len({one.shape for one in pixels}) == 1
    return Dataset(positions(len(images)), np.stack(pixels) if is_even else objects(pixels))


def _from_torch(
    source: Any, task: Task, decoding: Decoding, keep_transform: bool, wants_labels: bool
) -> Given:
    base, rows = _unwrapped(source, task)
    transform = None if keep_transform else getattr(base, "transform", None)
    if transform is not None:
        base = copy.copy(base)
        base.transform = None
        if getattr(getattr(base, "transforms", None), "transform", None) is transform:
            # Some of torchvision's sets call it through this.
            base.transforms = copy.copy(base.transforms)
            base.transforms.transform = None
    if task.is_spatial and (files := from_files(base, rows, task if wants_labels else None)):
        return Given(replace(files, decoding=surveyed(files.items, decoding)), transform)
    samples = list(_samples(base, rows, task))
    data = _in_memory(images := [image for image, _ in samples], decoding)
    if data.is_on_disk and (root := getattr(base, "root", None)):
        # Random changes are seeded by name, which must not depend on where the folder lies.
        data = replace(data, names=objects([os.path.relpath(path, root) for path in data.items]))
    labels = [label for _, label in samples]
    if task.is_spatial:
        # As in a folder of images, an ImageFolder's classes are none of this task's.
        is_unlabelled = hasattr(base, "class_to_idx") and np.isscalar(labels[0])
        if wants_labels and not is_unlabelled and any(label is not None for label in labels):
            return Given(with_given_labels(data, labels, task, images), transform)
    if task.is_spatial or not wants_labels or any(label is None for label in labels):
        return Given(data, transform)
    data = _with_labels(data, labels, task)
    names = getattr(base, "classes", None)
    is_named = (
        task.has_classes and names is not None and not getattr(base, "target_transform", None)
    )
    return Given(data, transform, list(map(str, names or ())) if is_named else None)


def _unwrapped(source: Any, task: Task) -> tuple[Any, list[int] | None]:
    """The data set inside loaders and subsets, and the rows that they draw, in a fixed order."""
    rows = None
    if isinstance(source, torch_data.DataLoader):
        # A detector's loader needs a function of its own only because sizes differ.
        if source.collate_fn is not torch_data.default_collate and not task.is_spatial:
            return source, None  # Its own function may be what makes the images.
        sampler = getattr(source.batch_sampler, "sampler", None)
        if not isinstance(source.dataset, torch_data.IterableDataset):
            if isinstance(sampler, torch_data.SubsetRandomSampler):
                rows = sorted(map(int, sampler.indices))
            elif not isinstance(
                sampler, torch_data.RandomSampler | torch_data.WeightedRandomSampler
            ):
                rows = sorted({int(row) for batch in source.batch_sampler or () for row in batch})
        source = source.dataset
    while isinstance(source, torch_data.Subset):
        rows = [int(source.indices[row]) for row in (range(len(source)) if rows is None else rows)]
        source = source.dataset
    return source, rows


def _samples(base: Any, rows: list[int] | None, task: Task) -> Iterator[tuple[Any, Any]]:
    split = partial(_split_sample, task)
    if isinstance(base, torch_data.DataLoader):
        for images, labels in map(split, base):
            yield from zip(images, [None] * len(images) if labels is None else labels, strict=True)
    elif isinstance(base, torch_data.IterableDataset):
        yield from map(split, base)
    else:
        # An ImageFolder's files are decoded when they are needed, and keep their names.
        is_folder = getattr(getattr(base, "loader", None), "__name__", "") == "default_loader"
        is_plain = is_folder and not (base.transform or base.target_transform)
        items = base.samples if is_plain and type(base).__name__ == "ImageFolder" else base
        yield from (split(items[row]) for row in (range(len(base)) if rows is None else rows))


def _split_sample(task: Task, sample: Any) -> tuple[Any, Any]:
    if isinstance(sample, Mapping):
        image, label = (
            next((sample[key] for key in keys if key in sample), None)
            for keys in (_IMAGE_KEYS, _LABEL_KEYS)
        )
        if image is None:
            raise MutamorphError(f"images: a sample has none of the keys {', '.join(_IMAGE_KEYS)}.")
        if wants(task, Boxes) and "boxes" in sample:
            return image, sample
        return image, sample.get("mask", label) if task.is_spatial else label
    if isinstance(sample, tuple | list):
        return sample[0], sample[1] if len(sample) > 1 else None
    return sample, None


def _each_image(images: list[Any], decoding: Decoding) -> list[np.ndarray]:
    """uint8 CHW pixels. The arrays are scaled together, and so are the Pillow images."""
    pictures = [image for image in images if isinstance(image, Image.Image)]
    arrays = [image for image in images if not isinstance(image, Image.Image)]
    for other in (image for image in arrays if not isinstance(image, np.ndarray | Tensor)):
        raise MutamorphError(
            f"images: a {type(other).__name__} is no image. Give only files, or only Pillow images "
            "and arrays, and pass any labels as `labels`."
        )
    scaled = iter(as_pixels([_array(array)[None] for array in arrays], "images", decoding))
    decoding = surveyed(pictures, decoding)
    return [
        pixels_of(image, None, decoding, f"images[{row}]")
        if isinstance(image, Image.Image)
        else next(scaled)[0]
        for row, image in enumerate(images)
    ]


def _array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):
        return np.array([_array(value) for value in values])
    return values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)


def _with_labels(data: Dataset, labels: Any, task: Task, images: Any = None) -> Dataset:
    if task.is_spatial:
        return with_given_labels(data, labels, task, images)
    values = _array(labels)
    if len(values) != len(data):
        raise MutamorphError(f"labels: there are {len(values)} for {len(data)} inputs. Match them.")
    if data.modality != "image" and task.is_exclusive and values.size == len(data):
        # By name, as an estimator's `classes_` are: they may well be -1 and 1.
        codes, distinct = pd.factorize(values.ravel())
        if any(isinstance(value, float) and value % 1 for value in distinct.tolist()):
            raise MutamorphError("labels: fractions are no classes. Set task='regression'.")
        names = map(class_name, distinct.astype(int) if values.dtype == bool else distinct)
        if found := labels_from_names(list(names), task, Path("labels")):
            found["labels"] = np.append(found["labels"], NO_CLASS)[codes]
        return replace(data, **found)
    plain = values.astype(str) if values.dtype == object else values
    return replace(
        replace(data, labels=None, classes=None, has_sorted_classes=False),
        **labels_from_array(plain, task, "labels"),
    )
