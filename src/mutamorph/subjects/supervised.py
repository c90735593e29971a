"""Trains a subject's model on its labelled training inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutamorph.config.data import Split
from mutamorph.config.training import TrainingConfig
from mutamorph.errors import MutamorphError
from mutamorph.files import StrPath
from mutamorph.progress import progress
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import Batch, Stream, device, in_id_order, join, read_batches, take
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.inference import infer
from mutamorph.subjects.losses import loss_function
from mutamorph.subjects.model import Model
from mutamorph.subjects.networks.head import Headed
from mutamorph.subjects.networks.weights import save_weights
from mutamorph.subjects.subject import Subject, first_inputs
from mutamorph.subjects.training import Examples, fit

Fetch = Callable[[np.ndarray], Any]
"""From rows of a data set to what the network takes for them, in that order."""
_CACHE_BYTES = 2**29


def train_subject(subject: Subject, recipe: TrainingConfig, path: StrPath) -> None:
    seed = derive_seed(subject.spec.seed, "model")
    torch.set_num_threads(recipe.threads)
    model = subject.model = subject.untrained(seed)
    stops_early = recipe.patience and subject.spec.data.validation
    validation = examples_of(model, labelled(subject, "validation")) if stops_early else None
    train(model, examples_of(model, labelled(subject, "train")), recipe, seed, validation)
    save_model(subject, model, path)


def labelled(subject: Subject, split: Split) -> Dataset:
    data = subject.dataset(split)
    if data.labels is None:
        raise MutamorphError(f"data.{split} has no labels, and training needs them. Add them.")
    return data.take(subject.task.is_labelled(data.labels))


def examples_of(model: Model, data: Dataset) -> Examples:
    return Examples(fetcher(model, data), torch.as_tensor(data.labels, device=device()))


def train(
    model: Model,
    examples: Examples,
    recipe: TrainingConfig,
    seed: int,
    validation: Examples | None = None,
) -> None:
    network, forward = model.network, model.scores
    if isinstance(network, Headed):
        features = _backbone_features(network, examples)
        is_regression = model.task.name == "regression"
        network.standardise(features, examples.targets if is_regression else None)
        examples, forward = Examples(features.__getitem__, examples.targets), network.from_features
        if validation:
            held_out = _backbone_features(network, validation)
            validation = Examples(held_out.__getitem__, validation.targets)
    loss = loss_function(model.task.name, recipe)
    if fit([network], [examples], recipe, loss, [seed], validation, forward)[0]:
        raise MutamorphError("Training diverged. Lower training.learning_rate.")


def _backbone_features(network: Headed, examples: Examples) -> Tensor:
    """The backbone is frozen, so each input passes through it once."""
    parts = np.array_split(np.arange(len(examples)), -(-len(examples) // 64))
    stream = ((rows, examples.inputs(rows)) for rows in progress(parts, "backbone features"))
    return in_id_order(infer(stream, lambda inputs: inputs, network.backbone)).to(device())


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
