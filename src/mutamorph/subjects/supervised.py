"""Trains a subject's model on its labelled training inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import cpu_threads, device, in_id_order, join, read_batches, take
from mutamorph.data.settings import Split
from mutamorph.models.determinism import deterministic
from mutamorph.models.inference import infer
from mutamorph.models.losses import loss_function
from mutamorph.models.model import Model
from mutamorph.models.networks.head import Headed
from mutamorph.models.networks.weights import save_weights
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.training import Examples, fit
from mutamorph.subjects.subject import Subject, first_inputs

Fetch = Callable[[np.ndarray], Any]
"""From rows of a data set to what the network takes for them, in that order."""
Draw = Callable[[Examples], Examples]
"""From all examples, or their features under a frozen backbone, to those of an epoch."""
_CACHE_BYTES = 2**29


def train_subject(subject: Subject, recipe: TrainingConfig, path: StrPath) -> None:
    save_model(subject, train_model(subject, recipe), path)


def train_model(
    subject: Subject,
    recipe: TrainingConfig,
    examples: Callable[[], Examples] | None = None,
    *,
    start: Model | None = None,
    draw: Draw | None = None,
) -> Model:
    """Trains a new model, or fine-tunes `start` in place, and makes it the subject's model.

    `examples` replace the training split. They are asked for once the model exists.
    """
    seed = derive_seed(subject.seed, "model")
    with cpu_threads(recipe.threads):
        model = subject.model = start or subject.untrained(seed)
        own = examples() if examples else examples_of(subject, "train")
        validation = validation_for(subject, recipe)
    if any(train([model], [own], recipe, [seed], validation, is_new=start is None, draw=draw)):
        raise MutamorphError("Training diverged. Lower training.learning_rate.")
    return model


def examples_of(subject: Subject, split: Split) -> Examples:
    """The labelled inputs of a split."""
    data = subject.dataset(split)
    if data.labels is None or not (labelled := subject.task.is_labelled(data.labels)).any():
        raise MutamorphError(f"data.{split} has no labels, and training needs them. Add them.")
    data = data.take(labelled)
    return Examples(fetcher(subject.model, data), torch.as_tensor(data.labels, device=device()))


def validation_for(subject: Subject, recipe: TrainingConfig) -> Examples | None:
    if recipe.patience and "validation" not in subject.splits:
        raise MutamorphError("training.patience needs data.validation. Add it, or remove the key.")
    return examples_of(subject, "validation") if recipe.patience else None


def train(
    models: Sequence[Model],
    examples: Sequence[Examples],
    recipe: TrainingConfig,
    seeds: Sequence[int],
    validation: Examples | None = None,
    *,
    is_new: bool = True,
    draw: Draw | None = None,
) -> list[bool]:
    """Trains models of one architecture, as a stack if there are several. See `fit`."""
    networks, task = [model.network for model in models], models[0].task
    # vmap picks its own memory layout, and refuses to be given one.
    first = models[0] if len(models) == 1 else replace(models[0], channels_last=False)
    forward: Callable[[Tensor], Tensor] = first.scores
    with cpu_threads(recipe.threads), deterministic():
        if isinstance(networks[0], Headed):
            # The backbone is frozen, so each input passes through it once.
            forward = networks[0].from_features
            examples = [as_features(networks[0], own) for own in examples]
            validation = validation and as_features(networks[0], validation)
            # A trained head's weights fit the scale that it has.
            for network, own in zip(networks, examples, strict=True) if is_new else ():
                targets = None if task.has_classes else own.targets
                cast(Headed, network).standardise(own.inputs(np.arange(len(own))), targets)
        examples = [draw(own) for own in examples] if draw else examples
        loss = loss_function(task, recipe)
        return fit(networks, examples, recipe, loss, seeds, validation, forward)


def as_features(network: Headed, examples: Examples) -> Examples:
    parts = np.array_split(np.arange(len(examples)), -(-len(examples) // 64))
    stream = ((rows, examples.inputs(rows)) for rows in progress(parts, "backbone features"))
    features = in_id_order(infer(stream, lambda inputs: inputs, network.backbone)).to(device())
    return Examples(features.__getitem__, examples.targets)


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
