"""What features are measured against: the plan, and the labelled inputs that are neighbours."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath, atomic
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import read_batches
from mutamorph.stages.rank.measures import Plan, make_plan
from mutamorph.stages.rank.measuring import Measurer, layers_of, parcels
from mutamorph.stages.rank.neighbours import Neighbours
from mutamorph.stages.rank.roles import learning_rows, learning_split
from mutamorph.stages.rank.settings import FeatureConfig
from mutamorph.stages.rank.views import content_keys
from mutamorph.subjects.subject import Subject, first_inputs

logger = logging.getLogger(__name__)
_PLAN = "plan.json"
_FACTS = ("keys", "labels", "errors")
_ROWS_AT_ONCE = 2000


@dataclass
class Basis:
    plan: Plan
    learns: np.ndarray
    """Which rows of the validation split, or else of the test split, teach the ranker."""
    known: Neighbours | None


def write_basis(
    subject: Subject, config: FeatureConfig, mutants: list[str], folder: StrPath
) -> None:
    plan, learns = plan_for(subject, config, mutants), _learners(subject)
    with atomic(folder) as scratch:
        scratch.mkdir()
        (scratch / _PLAN).write_text(plan.model_dump_json(indent=2), encoding="utf-8")
        np.save(scratch / "learns.npy", learns)
        if "neighbours" in plan.groups:
            _write_neighbours(subject, plan, _labelled(subject, learns, config.neighbours), scratch)


def read_basis(folder: StrPath) -> Basis:
    plan = Plan.model_validate_json(Path(folder, _PLAN).read_bytes())
    files = sorted(Path(folder).glob("*.npy"))
    arrays = {file.stem: np.load(file, mmap_mode="r") for file in files}
    learns = np.array(arrays.pop("learns"))
    if not arrays:
        return Basis(plan, learns, None)
    facts = [arrays.pop(name) for name in _FACTS]
    return Basis(plan, learns, Neighbours(arrays, *facts))


def announce_passes(subject: Subject, folder: StrPath) -> None:
    """What the feature jobs will cost, which is known only once `auto` is settled."""
    plan, data = read_basis(folder).plan, subject.inputs("test")
    passes = Measurer(subject, data, plan).most_passes(first_inputs(data))
    prima = f"{plan.prima} PRIMA" if plan.prima else "no PRIMA mutants"
    logger.warning("Model passes an input for ranking: up to %s (%s).", f"{passes:,}", prima)


def plan_for(subject: Subject, config: FeatureConfig, mutants: list[str]) -> Plan:
    products = None
    if "prima" in config.features and "features" in subject.capabilities:
        layers = layers_of(subject.model, subject.inputs(learning_split(subject.splits)))
        products = sum(layer.products for layer in layers)
    return make_plan(config, subject.modality, products, mutants, derive_seed(subject.seed, "rank"))


def _learners(subject: Subject) -> np.ndarray:
    """A copy of a ranked input would hand the ranker that input's label, so it is left out."""
    split = learning_split(subject.splits)
    data = subject.dataset(split)
    learns = learning_rows(subject, data, split)
    if not learns.any():
        return learns
    keys = _keys(data)
    ranked = keys[~learns] if split == "test" else _keys(subject.inputs("test"))
    copies = learns & np.isin(keys, ranked)
    if copies.any():
        logger.warning(
            "%d of the %d inputs meant to teach the ranker equal ranked inputs, and are left out. "
            "To use them, remove the duplicates from data.%s.",
            copies.sum(),
            learns.sum(),
            split,
        )
    return learns & ~copies


def _keys(data: Dataset) -> np.ndarray:
    keys = np.empty(len(data), np.int64)
    for rows, batch in read_batches(data):
        keys[rows] = content_keys(batch)
    return keys


def _labelled(subject: Subject, learns: np.ndarray, most: int | None) -> list[Dataset]:
    """The inputs that the ranker learns from, and a sample of the training inputs."""
    parts = [subject.dataset(learning_split(subject.splits)).take(learns)]
    if "train" in subject.splits and (train := subject.dataset("train")).labels is not None:
        rows = np.flatnonzero(subject.task.is_labelled(train.labels))
        rng = np.random.default_rng(derive_seed(subject.seed, "neighbours"))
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
