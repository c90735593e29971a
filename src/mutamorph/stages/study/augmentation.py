"""Trains or fine-tunes a model on its training inputs and their single follow-ups."""

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import device, take
from mutamorph.models.model import Model
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.training import Examples
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.ladders import training_chances
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.subject import Subject, first_inputs
from mutamorph.subjects.supervised import prepared_in_order, train_model

_CACHE_BYTES = 2**29


def train_augmented(
    subject: Subject,
    relations: RelationsConfig,
    recipe: TrainingConfig,
    method: str,
    start: Model | None = None,
    weak: list[str] | None = None,
) -> Model:
    """Every method begins with the same weights: those of `start`, which change, or new ones.

    `relations` has strength 1. Online training draws the `weak` ones most often.
    """
    if method == "plain":
        return train_model(subject, recipe, start=start)
    chances, seed = training_chances(relations.names, weak), derive_seed(subject.seed, "model")
    draw = (lambda every: online(every, chances, seed)) if method == "online" else None
    return train_model(
        subject, recipe, lambda: offline_examples(subject, relations), start=start, draw=draw
    )


def offline_examples(subject: Subject, relations: RelationsConfig) -> Examples:
    """Each labelled input followed by its follow-ups."""
    relations.refuse_directions("Training on follow-ups")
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
        return Examples(built, targets)
    cached = built(np.arange(len(targets)))
    return Examples(lambda rows: take(cached, rows), targets)


def online(offline: Examples, chances: list[float], seed: int) -> Examples:
    """One row an input, whose variant is drawn anew at each use."""
    random, variants = np.random.default_rng(derive_seed(seed, "online")), len(chances)
    targets = offline.targets[::variants].clone()

    def inputs(rows: np.ndarray) -> Tensor:
        drawn = rows * variants + random.choice(variants, len(rows), p=chances)
        # A relation may change the label, which the loop reads after the inputs.
        targets[rows] = offline.targets[drawn]
        return offline.inputs(drawn)

    return Examples(inputs, targets)
