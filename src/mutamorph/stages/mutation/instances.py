"""Instances of a configuration: how they are built, stored, loaded and measured."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
from torch import Tensor

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath
from mutamorph.data.batches import read_batches
from mutamorph.data.classes import output_classes
from mutamorph.data.settings import Split
from mutamorph.models.ensemble import Ensemble
from mutamorph.models.model import Model
from mutamorph.models.networks.weights import (
    load_weights,
    read_metadata,
    read_weights,
    save_weights,
)
from mutamorph.stages.mutation.layers import inject
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.spec import SubjectSpec
from mutamorph.subjects.subject import Subject


def template(spec: SubjectSpec | dict) -> ConfiguredSubject:
    """A subject whose model, if it has no weights, stands for its architecture alone."""
    subject = ConfiguredSubject(spec)
    if subject.spec.data.train and not subject.spec.model.weights:
        model = subject.model = subject.untrained(0)
        if subject.task.has_classes:
            # Named by the training data, since training must not depend on the test set.
            found = subject.inputs("train").classes or []
            subject.classes = output_classes(
                subject.listed, model.classes, model.width, lambda: found
            )
    return subject


def new_instance(subject: Subject, mutant: Mutant, seed: int) -> Model:
    """An untrained model with the mutant's fault, if that concerns a layer."""
    network = subject.built(seed).network
    inject(network, mutant)
    return subject.model.with_network(network)


def instance_with(subject: Subject, mutant: Mutant, weights: dict, origin: StrPath) -> Model:
    network = deepcopy(subject.model.network)
    inject(network, mutant)
    load_weights(network, weights, origin)
    return subject.model.with_network(network)


def save_instances(path: StrPath, mutant: Mutant, models: Sequence[Model]) -> None:
    weights = {
        f"{index}.{name}": tensor
        for index, model in enumerate(models)
        for name, tensor in model.network.state_dict().items()
    }
    save_weights(path, weights, mutant=mutant.name)


def load_instances(subject: Subject, path: StrPath) -> list[Model]:
    """A changed activation lives in hooks: call these networks, do not walk their layers."""
    mutant = Mutant.parse(read_metadata(path)["mutant"])
    states: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in read_weights(path).items():
        index, _, name = key.partition(".")
        states[int(index)][name] = tensor
    return [instance_with(subject, mutant, states[index], path) for index in sorted(states)]


def stored_instances(
    subject: Subject, files: Iterable[StrPath], role: str
) -> Callable[[str], list[Model]]:
    """Loads by name. A configuration's instances lie in a folder of its name."""
    paths = {p.parent.name: p for p in map(Path, files) if p.name == f"{role}.safetensors"}
    return lambda name: load_instances(subject, paths[name])


def measure_judges(subject: Subject, judges: Sequence[Model]) -> dict[str, np.ndarray]:
    """See `read_outcomes`."""
    splits: list[Split] = ["train", "test"] if "train" in subject.splits else ["test"]
    ensemble, task = Ensemble(judges), subject.task
    outcomes = {"diverged": np.array([has_diverged(model) for model in judges])}
    for split in splits:
        data = subject.dataset(split)
        assert data.labels is not None
        scores, labelled = ensemble.scores(read_batches(data)), task.is_labelled(data.labels)
        outcomes[split] = ensemble.errors(scores, data.labels)
        outcomes[f"{split}_size"] = labelled.sum()
        if split == "test":
            answers, labels = task.decide(scores).numpy()[:, labelled], data.labels[labelled]
            qualities = (task.quality(own, labels, scores.shape[-1]) for own in answers)
            outcomes["guessing"] = np.array([quality.is_near_chance for quality in qualities])
    return outcomes


def has_diverged(model: Model) -> bool:
    return not all(weights.isfinite().all() for weights in model.network.parameters())


def ease_of(guides: Sequence[Model], data: Dataset) -> np.ndarray:
    """Per input, the least confidence of any guide, or minus their largest error."""
    assert data.labels is not None
    ensemble = Ensemble(guides)
    task, scores = ensemble.task, ensemble.scores(read_batches(data))
    if task.has_classes:
        sure = task.probabilities(scores.double())
        sure = sure.amax(-1) if task.is_exclusive else sure.maximum(1 - sure).amin(-1)
        ease = sure.nan_to_num().numpy()
    else:
        ease = -ensemble.errors(scores, data.labels).astype(np.float64)
    return np.where(task.is_labelled(data.labels), ease.min(0), np.nan)
