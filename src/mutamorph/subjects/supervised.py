"""Trains a subject's model on its labelled training inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutamorph.config.training import TrainingConfig
from mutamorph.errors import MutamorphError
from mutamorph.files import StrPath
from mutamorph.progress import progress
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import Batch, Stream, device, in_id_order, join, read_batches, take
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.inference import infer
from mutamorph.subjects.model import Model
from mutamorph.subjects.networks.head import Headed
from mutamorph.subjects.networks.weights import save_weights
from mutamorph.subjects.subject import Subject, first_inputs
from mutamorph.subjects.training import LOSSES, fit

Fetch = Callable[[np.ndarray], Any]
"""From rows of a data set to what the network takes for them, in that order."""
_CACHE_BYTES = 2**29


def train_subject(subject: Subject, recipe: TrainingConfig, path: StrPath) -> None:
    seed = derive_seed(subject.spec.seed, "model")
    torch.set_num_threads(recipe.threads)
    model = subject.model = subject.untrained(seed)
    data = training_set(subject)
    train(model, fetcher(model, data), data.labels, recipe, seed)
    save_model(subject, model, path)


def training_set(subject: Subject) -> Dataset:
    data = subject.dataset("train")
    assert data.labels is not None
    return data.take(subject.task.is_labelled(data.labels))


def train(model: Model, fetch: Fetch, labels: Any, recipe: TrainingConfig, seed: int) -> None:
    network, loss, forward = model.network, LOSSES[model.task.name], model.scores
    targets = torch.as_tensor(labels, device=device())
    if isinstance(network, Headed):
        # The backbone is frozen, so each input passes through it once.
        parts = np.array_split(np.arange(len(labels)), -(-len(labels) // 64))
        stream = ((rows, fetch(rows)) for rows in progress(parts, "backbone features"))
        features = in_id_order(infer(stream, lambda inputs: inputs, network.backbone)).to(device())
        network.standardise(features, targets if model.task.name == "regression" else None)
        fetch, forward = features.__getitem__, network.from_features
    if not fit(
        network,
        lambda rows: loss(forward(fetch(rows)), targets[rows]),
        len(labels),
        recipe,
        seed=seed,
    ):
        raise MutamorphError("Training diverged. Lower training.learning_rate.")


def save_model(subject: Subject, model: Model, path: StrPath) -> None:
    save_weights(path, model.network.state_dict(), blueprint=subject.blueprint.model_dump_json())


def fetcher(model: Model, data: Dataset) -> Fetch:
    """Prepares the inputs once if they fit in memory, and otherwise at each step."""
    if data.modality == "text":
        return lambda rows: model.prepare(data.items[rows])
    if model.prepare(first_inputs(data))[0].nbytes * len(data) <= _CACHE_BYTES:
        cached = prepared_in_order(model, read_batches(data))
        return lambda rows: take(cached, rows)
    return lambda rows: prepared_in_order(model, read_batches(data.take(rows)))


def prepared_in_order(model: Model, stream: Stream) -> Tensor:
    parts: list[tuple[np.ndarray, Batch]] = [(ids, model.prepare(batch)) for ids, batch in stream]
    if len({inputs.shape[1:] for _, inputs in parts}) > 1:
        raise MutamorphError("Training needs images of one size. Set preprocess.resize and crop.")
    order = np.argsort(np.concatenate([ids for ids, _ in parts]))
    return take(join([inputs for _, inputs in parts]), order)
