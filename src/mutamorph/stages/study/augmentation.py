"""Trains a model on its training inputs and their single follow-ups."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import device, take
from mutamorph.models.losses import loss_function
from mutamorph.models.networks.head import Headed
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.training import Examples, fit
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.subject import Subject, first_inputs
from mutamorph.subjects.supervised import (
    as_features,
    prepared_in_order,
    save_model,
    train_subject,
    validation_for,
)

_CACHE_BYTES = 2**29


def train_augmented(
    subject: Subject, relations: RelationsConfig, recipe: TrainingConfig, method: str, path: StrPath
) -> None:
    """From the same first weights as the plain model, so that only the data differs.

    `relations` has strength 1.
    """
    if method == "plain":
        train_subject(subject, recipe, path)
        return
    seed = derive_seed(subject.seed, "model")
    torch.set_num_threads(recipe.threads)
    model = subject.model = subject.untrained(seed)
    examples, variants = offline_examples(subject, relations)
    validation, network = validation_for(subject, recipe), model.network
    forward: Callable[[Tensor], Tensor] = model.scores
    if isinstance(network, Headed):
        # Each follow-up passes through the frozen backbone once, and the draws are among those.
        examples, forward = as_features(network, examples), network.from_features
        validation = validation and as_features(network, validation)
        targets = None if model.task.has_classes else examples.targets
        network.standardise(examples.inputs(np.arange(len(examples))), targets)
    if method == "online":
        examples = online(examples, variants, seed)
    loss = loss_function(model.task, recipe)
    if any(fit([network], [examples], recipe, loss, [seed], validation, forward)):
        raise MutamorphError("Training diverged. Lower training.learning_rate.")
    save_model(subject, model, path)


def offline_examples(subject: Subject, relations: RelationsConfig) -> tuple[Examples, int]:
    """Each labelled input followed by its follow-ups, and how many rows that makes an input."""
    data, model = subject.dataset("train"), subject.model
    if data.labels is None or not (is_labelled := subject.task.is_labelled(data.labels)).any():
        raise MutamorphError("data.train has no labels, and training needs them. Add them.")
    followups = Followups(data.take(is_labelled), relations, subject.seed)
    criteria = Criteria(subject.task, relations, subject.classes)
    variants = followups.tree.size
    labels = np.stack([criteria.expected(data.labels[is_labelled], n) for n in range(variants)], 1)
    targets = torch.as_tensor(labels, device=device()).flatten(0, 1)

    def built(rows: np.ndarray) -> Tensor:
        stream = followups.pairs(*np.divmod(rows, variants))
        if data.modality != "text":
            return prepared_in_order(model, stream)
        texts = np.empty(len(rows), object)
        for positions, batch in stream:
            texts[positions] = batch
        return model.prepare(texts)

    if data.modality == "text" or (
        model.prepare(first_inputs(data))[0].nbytes * len(targets) > _CACHE_BYTES
    ):
        return Examples(built, targets), variants
    cached = built(np.arange(len(targets)))
    return Examples(lambda rows: take(cached, rows), targets), variants


def online(offline: Examples, variants: int, seed: int) -> Examples:
    """One row an input, whose variant is drawn anew at each use."""
    random = np.random.default_rng(derive_seed(seed, "online"))
    targets = offline.targets[::variants].clone()

    def inputs(rows: np.ndarray) -> Tensor:
        drawn = rows * variants + random.integers(variants, size=len(rows))
        # A relation may change the label, which the loop reads after the inputs.
        targets[rows] = offline.targets[drawn]
        return offline.inputs(drawn)

    return Examples(inputs, targets)
