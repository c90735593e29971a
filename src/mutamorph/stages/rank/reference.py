"""What features are measured against: their spec, and the labelled inputs that are neighbours."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.format import open_memmap

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import write_text
from mutamorph.core.hashing import content_hash
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import read_batches
from mutamorph.stages.rank.measuring import Measurer, batch_groups, layers_of
from mutamorph.stages.rank.neighbours import Neighbours
from mutamorph.stages.rank.roles import learning_rows, learning_split
from mutamorph.stages.rank.settings import SPATIAL_GROUPS, FeatureConfig
from mutamorph.stages.rank.spatial import measurer_for
from mutamorph.stages.rank.spec import FeatureSpec, make_spec
from mutamorph.stages.rank.views import content_keys
from mutamorph.subjects.subject import Subject, first_inputs

logger = logging.getLogger(__name__)
_SPEC = "plan.json"
_FACTS = ("keys", "labels", "errors")
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Reference:
    spec: FeatureSpec
    learns: np.ndarray
    """Which rows of the validation split, or else of the test split, the ranker learns from."""
    known: Neighbours | None

    def save(self, folder: Path) -> None:
        """Arrays that `build_reference` spilled into the folder are there already."""
        write_text(folder / _SPEC, self.spec.model_dump_json(indent=2))
        for name, values in {"learns": self.learns, **_arrays(self.known)}.items():
            if not (path := folder / f"{name}.npy").exists():
                np.save(path, values)

    @classmethod
    def load(cls, folder: Path) -> Self:
        spec = FeatureSpec.model_validate_json((folder / _SPEC).read_bytes())
        arrays = {file.stem: np.load(file, mmap_mode="r") for file in folder.glob("*.npy")}
        return cls(spec, np.array(arrays.pop("learns")), _neighbours(arrays))


def build_reference(
    subject: Subject,
    config: FeatureConfig,
    mutants: list[str],
    spill: Path | None = None,
    matching: dict[str, Any] | None = None,
) -> Reference:
    """With `spill` the neighbours stream into that folder, so that they cost no memory."""
    spec, learns = spec_for(subject, config, mutants), _learners(subject)
    spec = spec.model_copy(update={"matching": matching or {}})
    parts = _labelled(subject, learns, config.neighbours) if "neighbours" in spec.groups else []
    return Reference(spec, learns, _embedded(subject, spec, parts, spill))


def announce_passes(subject: Subject, spec: FeatureSpec) -> None:
    """What the features will cost, which is known only once `auto` is settled."""
    data = subject.inputs("test")
    passes = measurer_for(subject, data, spec).most_passes(first_inputs(data))
    prima = f"{spec.prima} PRIMA" if spec.prima else "no PRIMA mutants"
    logger.warning("Model passes an input for ranking: up to %s (%s).", f"{passes:,}", prima)


def spec_for(subject: Subject, config: FeatureConfig, mutants: list[str]) -> FeatureSpec:
    if subject.task.is_spatial:
        groups = [group for group in config.features if group in SPATIAL_GROUPS]
        config = config.model_copy(update={"features": groups})
    products = None
    if "prima" in config.features and "features" in subject.model.capabilities:
        layers = layers_of(subject.model, subject.inputs(learning_split(subject.splits)))
        products = sum(layer.products for layer in layers)
    spec = make_spec(config, subject.modality, products, mutants, derive_seed(subject.seed, "rank"))
    return spec.model_copy(update={"weights": weights_hash(subject)})


def weights_hash(subject: Subject) -> str:
    """Of the values alone, so that neither a wrapper nor the device changes it."""
    model = subject.model
    values = (each.detach().float().cpu().numpy().tobytes() for each in model.network.parameters())
    return content_hash(str(model.width).encode(), *map(content_hash, values)).hex()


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


def _embedded(
    subject: Subject, spec: FeatureSpec, parts: list[Dataset], spill: Path | None
) -> Neighbours | None:
    total, done = sum(map(len, parts)), 0
    arrays: dict[str, np.ndarray] = {}

    def room_for(name: str, like: np.ndarray) -> np.ndarray:
        shape = (total, *like.shape[1:])
        if spill:
            return open_memmap(spill / f"{name}.npy", "w+", like.dtype, shape)
        return np.empty(shape, like.dtype)

    for data in parts:
        assert data.labels is not None
        measurer = Measurer(subject, data, spec.model_copy(update={"model_mutants": 0}))
        blocks = np.array_split(np.arange(len(data)), -(-len(data) // _ROWS_AT_ONCE))
        for rows in progress(blocks, "neighbours", unit="block"):
            for group in batch_groups(read_batches(data, rows)):
                own = np.concatenate([ids for ids, _ in group])
                measured = measurer.embed(group, data.names.__getitem__)
                known = measured.as_neighbours(subject.task, data.labels[own])
                for name, values in _arrays(known).items():
                    if name not in arrays:
                        arrays[name] = room_for(name, values)
                    arrays[name][done + own] = values
        done += len(data)
    return _neighbours(arrays)


def _arrays(known: Neighbours | None) -> dict[str, np.ndarray]:
    return known.vectors | {name: getattr(known, name) for name in _FACTS} if known else {}


def _neighbours(arrays: dict[str, np.ndarray]) -> Neighbours | None:
    vectors = {space: values for space, values in arrays.items() if space not in _FACTS}
    return Neighbours(vectors, *(arrays[name] for name in _FACTS)) if vectors else None
