"""`mutamorph.scan`: the failures stage as one call, for notebooks and tests."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

from mutamorph.config.load import parse
from mutamorph.config.root import Config
from mutamorph.errors import MutamorphError
from mutamorph.failures.generate import generate
from mutamorph.failures.judge import write_tables
from mutamorph.failures.measure import measure
from mutamorph.failures.outcomes import Shard
from mutamorph.failures.predict import predict
from mutamorph.relations.followups import Followups
from mutamorph.subjects.dataset import Dataset, objects, positions
from mutamorph.subjects.formats.arrays import as_pixels
from mutamorph.subjects.formats.request import labels_from_array
from mutamorph.subjects.images import pixels_of
from mutamorph.subjects.networks.blueprint import Built
from mutamorph.subjects.subject import Subject
from mutamorph.tables import read_notes, read_table
from mutamorph.validity.fitting import fit_validator
from mutamorph.validity.threshold import threshold
from mutamorph.validity.validator import Validator

_NAME = "scan"
_IN_MEMORY = "memory:object"


@dataclass(frozen=True)
class Scan:
    sources: pd.DataFrame
    relations: pd.DataFrame
    failures: pd.DataFrame
    notes: dict[str, Any] = field(repr=False)
    """Class names, clean accuracy, the validator's threshold and any warnings."""


def scan(
    model: nn.Module | Callable[[Tensor], Tensor] | str,
    images: Any,
    labels: Any = None,
    *,
    task: str = "classification",
    classes: Sequence[str] | None = None,
    preprocess: Mapping[str, Any] | None = None,
    relations: Sequence[Any] | None = None,
    strength: int = 1,
    composites: Sequence[str] | None = None,
    max_side: int | None = 512,
    validity: str | Mapping[str, Any] = "auto",
    tolerance: float | None = None,
    seed: int = 0,
) -> Scan:
    """Finds the follow-ups of `images` that change the model's prediction.

    `model` is a module, a function of a float NCHW tensor, or a `source` as in the config.
    `images` is a folder, an array or tensor, or a list of files, Pillow images or arrays.
    `labels` replace a folder's own, and `False` says that its subfolders are not classes.
    `relations` takes what `relations.use` takes, and functions. The rest is as in the config.
    """
    is_folder = isinstance(images, str | os.PathLike)
    use, functions = _with_functions(relations)
    written = {
        "task": task,
        "data": {
            "format": "folder",
            "test": os.fspath(images) if is_folder else _IN_MEMORY,
            "labelled": labels is None,
        },
        "model": {"source": model if isinstance(model, str) else _IN_MEMORY},
        "preprocess": preprocess or {},
        "tolerance": tolerance,
        "relations": dict(use=use, strength=strength, composites=composites, max_side=max_side),  # noqa: C408
        "validity": {"method": validity} if isinstance(validity, str) else validity,
    }
    config = parse(Config, {"seed": seed, "subjects": {_NAME: written}})
    subject = Subject(config.subject_spec(_NAME))
    data = subject.inputs("test") if is_folder else _in_memory(images, max_side)
    if labels is not None and labels is not False:
        data = _with_labels(data, np.asarray(labels), task)
    network = model if isinstance(model, nn.Module | str) else _Function(model)
    with _restoring(network), TemporaryDirectory() as folder:
        subject.adopt(data, None if isinstance(network, str) else Built(network), classes)
        _write_tables(subject, config, functions, Path(folder))
        paths = [Path(folder, f"{name}.parquet") for name in ("sources", "relations", "failures")]
        sources, per_relation, failures = map(read_table, paths)
        return Scan(sources, per_relation, failures, read_notes(paths[0]))


def _write_tables(subject: Subject, config: Config, functions: dict[str, Any], out: Path) -> None:
    data, relations = subject.dataset("test"), config.relations_of(_NAME)
    followups = Followups(data, relations, config.seed, functions)
    shard, limit = Shard(out / "manifest", out / "predictions"), None
    generate(followups, np.arange(len(data)), shard.manifest)
    predict(followups, subject.model, subject.classes, shard.manifest, shard.predictions)
    if (validity := config.validity_of(_NAME)).method != "none":
        weights, calibration = out / "validator.safetensors", out / "calibration"
        fit_validator(data, validity.method, validity.epochs, config.seed, weights, calibration)
        measure(followups, Validator.load(weights).run, shard.manifest, out / "scores", "score")
        shard, limit = (
            shard._replace(scores=out / "scores"),
            threshold(calibration, validity.false_alarm),
        )
    tolerance = config.subjects[_NAME].tolerance
    write_tables(out, subject.inputs("test"), [shard], relations, limit, tolerance)


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.as_tensor(self.function(inputs))


@contextmanager
def _restoring(network: nn.Module | str) -> Iterator[None]:
    """The caller gets the model, the thread count and the random state back as they were."""
    module = nn.Identity() if isinstance(network, str) else network
    modes = [(layer, layer.training) for layer in module.modules()]
    home = next(module.parameters(), torch.empty(0)).device
    threads = torch.get_num_threads()
    try:
        with torch.random.fork_rng():
            yield
    finally:
        torch.set_num_threads(threads)
        module.to(home)
        for layer, was_training in modes:
            layer.training = was_training


def _with_functions(relations: Sequence[Any] | None) -> tuple[list[Any] | None, dict[str, Any]]:
    """The relations as a config holds them, and apart from them the functions that it cannot."""
    if relations is None:
        return None, {}
    use, functions = [], {}
    for position, entry in enumerate([relations] if isinstance(relations, str) else relations):
        if callable(entry):
            name = getattr(entry, "__name__", "")
            entry = {
                "name": name if name.isidentifier() else f"custom{position}",
                "function": entry,
            }
        if isinstance(entry, Mapping) and callable(entry.get("function")):
            functions[str(entry.get("name"))] = entry["function"]
            entry = {**entry, "function": _IN_MEMORY}
        use.append(entry)
    return use, functions


def _in_memory(images: Any, max_side: int | None) -> Dataset:
    if not isinstance(images, np.ndarray | Tensor):
        images = list(images)
    if len(images) == 0:
        raise MutamorphError("images: there are none. Give at least one.")
    names = positions(len(images))
    if not isinstance(images, list):
        items = _pixels(images)
    elif all(isinstance(image, str | os.PathLike) for image in images):
        names, items = objects(list(map(os.fspath, images))), objects(list(map(Path, images)))
    else:
        items = objects([_one_image(image) for image in images])
    return Dataset(names, items, max_side=max_side)


def _one_image(image: Any) -> np.ndarray:
    if isinstance(image, Image.Image):
        return pixels_of(image)
    if not isinstance(image, np.ndarray | Tensor):
        raise MutamorphError(
            f"images: a {type(image).__name__} is no image. Give only files, or only Pillow images "
            "and arrays, and pass any labels as `labels`."
        )
    return _pixels(image[None])[0]


def _pixels(images: np.ndarray | Tensor) -> np.ndarray:
    return as_pixels(images.numpy(force=True) if isinstance(images, Tensor) else images, "images")


def _with_labels(data: Dataset, labels: np.ndarray, task: str) -> Dataset:
    if len(labels) != len(data):
        raise MutamorphError(f"labels: there are {len(labels)} for {len(data)} images. Match them.")
    plain = labels.astype(str) if labels.dtype == object else labels
    return replace(data, **labels_from_array(plain, task, "labels"))
