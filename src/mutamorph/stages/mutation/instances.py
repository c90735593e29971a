"""Instances of a configuration: how they are built, stored, loaded and measured."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Dataset
from mutamorph.core.files import StrPath
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import in_id_order, read_batches
from mutamorph.data.settings import Split
from mutamorph.models.inference import infer
from mutamorph.models.model import Model
from mutamorph.models.networks.weights import (
    load_weights,
    read_metadata,
    read_weights,
    save_weights,
)
from mutamorph.stages.mutation.layers import inject
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.outcomes import WORST_ERROR
from mutamorph.subjects.subject import Subject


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


def errors_on(models: Sequence[Model], task: Task, batch: Batch, labels: np.ndarray) -> np.ndarray:
    """Errors of the shape (instances, inputs): 1 where wrong, or a regressor's absolute error."""
    if not len(labels):
        return np.zeros((len(models), 0), np.float32)
    return _errors(_scores(models, [(np.arange(len(labels)), batch)]), task, labels)


def measure_judges(subject: Subject, judges: Sequence[Model]) -> dict[str, np.ndarray]:
    splits: list[Split] = ["train", "test"] if "train" in subject.splits else ["test"]
    outcomes = {"diverged": np.array([has_diverged(model) for model in judges])}
    for split in splits:
        data = subject.dataset(split)
        assert data.labels is not None
        outcomes[split] = _errors(_scores(judges, read_batches(data)), subject.task, data.labels)
        outcomes[f"{split}_size"] = subject.task.is_labelled(data.labels).sum()
    return outcomes


def has_diverged(model: Model) -> bool:
    return not all(weights.isfinite().all() for weights in model.network.parameters())


def ease_of(guides: Sequence[Model], data: Dataset) -> np.ndarray:
    """Per input, the least confidence of any guide, or minus their largest error."""
    assert data.labels is not None
    task, scores = guides[0].task, _scores(guides, read_batches(data))
    if task.name == "regression":
        ease = -_errors(scores, task, data.labels).astype(np.float64)
    else:
        sure = task.probabilities(scores.double())
        sure = sure.amax(-1) if task.name == "classification" else sure.maximum(1 - sure).amin(-1)
        ease = sure.nan_to_num().numpy()
    return np.where(task.is_labelled(data.labels), ease.min(0), np.nan)


def _scores(models: Sequence[Model], stream: Stream) -> Tensor:
    """Of the shape (instances, inputs, outputs). Each input is read and prepared once for all."""

    def forward(prepared: Batch) -> Tensor:
        return torch.stack([model.scores(prepared) for model in models], 1)

    return in_id_order(infer(stream, models[0].prepare, forward)).transpose(0, 1)


def _errors(scores: Tensor, task: Task, labels: np.ndarray) -> np.ndarray:
    """An answer that is not a number is wrong, whichever class it happens to fall on."""
    errors = task.errors(task.decide(scores).numpy(), labels)
    worst = WORST_ERROR if task.name == "regression" else 1
    errors = np.where(scores.isnan().any(-1).numpy(), worst, np.minimum(errors, worst))
    return np.where(task.is_labelled(labels), errors, 0).astype(np.float32)
