"""Reads one split of a subject's data. Importing this loads no torch."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.lazy import resolve
from mutamorph.core.seeding import derive_seed
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.formats.downloads import stored_part
from mutamorph.data.formats.registry import FORMATS
from mutamorph.data.formats.request import Request, class_labels_error
from mutamorph.data.formats.tabular import with_columns
from mutamorph.data.images import surveyed
from mutamorph.data.settings import DataConfig, DataSpec, Split


def read_split(spec: DataSpec, split: Split) -> Dataset:
    """The labels still index the data's own classes; `Subject.dataset` gives the model's."""
    dataset = read_part(spec, split)
    if dataset.modality == "table":
        described: Split = "train" if spec.data.train else "test"
        reference = dataset if split == described else read_part(spec, described)
        dataset = with_columns(dataset, reference)
        # The cells as text are several times the size of the rows, and Arrow would keep the room.
        del reference
        pa.default_memory_pool().release_unused()
    return dataset


def locate(data: DataConfig, split: Split) -> Path:
    """The file or folder that holds a split."""
    written = getattr(data, split)
    if written is None:
        raise MutamorphError(f"data.{split} is not set, and this step needs it. Add it.")
    path = Path(written).expanduser()
    if finder := FORMATS[data.format].locate:
        path = resolve(finder)(path, split)
    if data.format == "torchvision":
        return Path(stored_part(str(data.name), written))
    if not (path.exists() or (data.format == "table" and any(path.parent.glob(path.name)))):
        raise MutamorphError(
            f"data.{split}: '{path}' does not exist. Paths are relative to {Path.cwd()}."
        )
    return path


def stratified_order(dataset: Dataset, seed: int) -> np.ndarray:
    """A shuffle of the rows in which every stretch holds the classes in proportion."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(dataset))
    if dataset.labels is None or dataset.labels.ndim > 1 or dataset.labels.dtype == object:
        return order
    order = order[np.argsort(dataset.labels[order], kind="stable")]
    _, starts, sizes = np.unique(dataset.labels[order], return_index=True, return_counts=True)
    offsets = np.repeat(random.random(len(sizes)) - starts, sizes)
    return order[np.argsort((np.arange(len(order)) + offsets) / np.repeat(sizes, sizes))]


def read_part(spec: DataSpec, split: Split) -> Dataset:
    data = spec.data
    path = locate(data, split)
    sharing = [other for other in data.splits if locate(data, other).resolve() == path.resolve()]
    task, form = TASKS[spec.task], FORMATS[data.format]
    # Other splits keep their labels, unless those cannot be boxes or masks.
    is_unfit = task.is_spatial and task.name not in form.tasks
    labelled = data.labelled or (sharing != ["test"] and not is_unfit)
    request = Request(path, data, task, labelled, spec.trained_columns)
    dataset = resolve(form.read)(request)
    if is_unfit and (dataset.labels is None or dataset.labels.dtype != object):
        if labelled and dataset.labels is not None:
            raise class_labels_error(path, task)
        dataset = replace(dataset, labels=None, classes=None)
    if data.modality == "image" and dataset.items.dtype == object:
        # Images inside a larger file are read many at a time, so only the first are looked at.
        images = dataset.items if dataset.is_on_disk else dataset.items[:32]
        dataset = replace(dataset, decoding=surveyed(images, request.decoding))
    limit = data.limit_of(split)
    if len(sharing) > 1 or (limit or len(dataset)) < len(dataset):
        order = stratified_order(dataset, derive_seed(spec.seed, "split"))
        shares = np.cumsum([getattr(data.shares, other) for other in sharing])
        parts = np.split(order, np.rint(shares[:-1] / shares[-1] * len(order)).astype(int))
        dataset = dataset.take(np.sort(parts[sharing.index(split)][:limit]))
    if len(dataset) == 0:
        raise MutamorphError(f"data.{split}: '{path}' holds no inputs for it. Check the path.")
    if split == "test" and not data.labelled:
        dataset = replace(dataset, labels=None)
    return replace(
        dataset,
        modality=data.modality,
        max_side=spec.max_side,
        min_side=spec.min_side,
        imagenet_crop=spec.imagenet_crop,
        is_spatial=task.is_spatial,
    )
