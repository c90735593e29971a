"""What features are measured against: the plan, and the labelled inputs that are neighbours."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from mutamorph.config.ranking import FeatureConfig
from mutamorph.files import StrPath, atomic
from mutamorph.prioritize.measuring import Measurer, layers_of, parcels
from mutamorph.prioritize.neighbours import Neighbours
from mutamorph.prioritize.plan import Plan, make_plan
from mutamorph.prioritize.roles import learning_rows, learning_split
from mutamorph.progress import progress
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import read_batches
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.subject import Subject

_PLAN = "plan.json"
_FACTS = ("keys", "labels", "errors")
_ROWS_AT_ONCE = 2000


@dataclass
class Basis:
    plan: Plan
    known: Neighbours | None


def write_basis(
    subject: Subject, config: FeatureConfig, mutants: list[str], folder: StrPath
) -> None:
    plan = plan_for(subject, config, mutants)
    with atomic(folder) as scratch:
        scratch.mkdir()
        (scratch / _PLAN).write_text(plan.model_dump_json(indent=2), encoding="utf-8")
        if "neighbours" in plan.groups:
            _write_neighbours(subject, plan, _labelled(subject, config.neighbours), scratch)


def read_basis(folder: StrPath) -> Basis:
    plan = Plan.model_validate_json(Path(folder, _PLAN).read_bytes())
    arrays = {file.stem: np.load(file, mmap_mode="r") for file in Path(folder).glob("*.npy")}
    if not arrays:
        return Basis(plan, None)
    facts = [arrays.pop(name) for name in _FACTS]
    return Basis(plan, Neighbours(arrays, *facts))


def plan_for(subject: Subject, config: FeatureConfig, mutants: list[str]) -> Plan:
    spec, products = subject.spec, None
    if "prima" in config.features and spec.model.has_layers:
        layers = layers_of(subject.model, subject.inputs(learning_split(spec.data)))
        products = sum(layer.products for layer in layers)
    return make_plan(config, spec.data.modality, products, mutants, derive_seed(spec.seed, "rank"))


def _labelled(subject: Subject, most: int | None) -> list[Dataset]:
    """The inputs that the ranker learns from, and a sample of the training inputs."""
    split = learning_split(subject.spec.data)
    data = subject.dataset(split)
    parts = [data.take(learning_rows(subject.spec, subject.task, data, split))]
    if subject.spec.data.train and (train := subject.dataset("train")).labels is not None:
        rows = np.flatnonzero(subject.task.is_labelled(train.labels))
        rng = np.random.default_rng(derive_seed(subject.spec.seed, "neighbours"))
        parts.append(train.take(np.sort(rng.permutation(rows)[:most])))
    return [part for part in parts if len(part)]


def _write_neighbours(subject: Subject, plan: Plan, parts: list[Dataset], folder: Path) -> None:
    total, written = sum(map(len, parts)), 0
    files: dict[str, np.ndarray] = {}
    with progress(None, "neighbours", total=total, unit="input") as bar:
        for data in parts:
            measurer = Measurer(subject, data, plan.model_copy(update={"model_mutants": 0}))
            for rows in np.array_split(np.arange(len(data)), -(-len(data) // _ROWS_AT_ONCE)):
                for parcel in parcels(read_batches(data, rows)):
                    own = np.concatenate([ids for ids, _ in parcel])
                    assert data.labels is not None
                    known = measurer.look(parcel, data.names.__getitem__).as_neighbours(
                        subject.task, data.labels[own]
                    )
                    arrays = known.vectors | {name: getattr(known, name) for name in _FACTS}
                    for name, values in arrays.items():
                        if name not in files:
                            shape = (total, *values.shape[1:])
                            path = folder / f"{name}.npy"
                            files[name] = open_memmap(path, "w+", values.dtype, shape)
                        files[name][written + own] = values
                    bar.update(len(own))
            written += len(data)
