"""Trains the instances of a configuration."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from mutamorph.core.errors import MutamorphError
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import cpu_threads, device
from mutamorph.models.layers import find_layers
from mutamorph.models.model import Model
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.mutation.applicable import (
    Setup,
    check_applies,
    most_configurations,
    search_space,
)
from mutamorph.stages.mutation.faults import label_groups, mutate_examples, mutate_recipe
from mutamorph.stages.mutation.instances import has_diverged, new_instance
from mutamorph.stages.mutation.mutants import OPERATORS, ORIGINAL, Mutant
from mutamorph.stages.mutation.search import SUITES, SearchSpace
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.subjects.subject import Subject
from mutamorph.subjects.supervised import examples_of, train, validation_for

logger = logging.getLogger(__name__)
_TOGETHER_ON_GPU = 20


class Trainer:
    """Trains instances of a subject's recipe, with or without a fault."""

    def __init__(self, subject: Subject, recipe: TrainingConfig) -> None:
        self.subject, self.recipe = subject, recipe
        self.examples = examples_of(subject, "train")
        self.validation = validation_for(subject, recipe)

    @cached_property
    def setup(self) -> Setup:
        model = new_instance(self.subject, Mutant(ORIGINAL), 0)
        sample = self.examples.inputs(np.zeros(2, int))
        return Setup(
            task=model.task,
            recipe=self.recipe,
            layers=find_layers(model.network, lambda: model.scores(sample)),
            class_sizes=np.bincount(label_groups(self.examples.targets)),
            modality=model.modality,
        )

    def list_mutants(self, config: MutationConfig, name: str) -> SearchSpace:
        """For the subject of this name. It also says what training them will cost."""
        space = search_space(config, name, self.setup)
        mutants = most_configurations(space, len(SUITES))
        judges, guides = (mutants + 2) * config.judges, (len(space.searches) + 2) * config.guides
        bound = "up to " * any(search.span for search in space.searches.values())
        logger.warning(
            f"Mutation analysis trains {bound}{mutants} mutants, the original and a control: "
            f"{bound}{judges:,} trainings for judges and up to {guides:,} for guides, each of "
            f"{self.recipe.epochs * len(self.examples):,} forward and backward passes."
            + " Scoring new inputs may bisect the ranges further."
            * bool(bound)
        )
        return space

    def instances(self, mutant: Mutant, role: str, count: int) -> list[Model]:
        """No two roles or configurations share a seed."""
        check_applies(mutant, self.setup)
        seeds = [derive_seed(self.subject.seed, mutant.name, role, i) for i in range(count)]
        # Batches of text differ in length, and on a CPU a stack is as often slower as faster.
        stacks_well = device().type == "cuda" and self.setup.modality != "text"
        together = self.recipe.together or (_TOGETHER_ON_GPU if stacks_well else 1)
        models: list[Model] = []
        with progress(None, f"{mutant.name} {role}", total=count, unit="instance") as bar:
            while stack := seeds[len(models) :][:together]:
                with cpu_threads(self.recipe.threads):
                    fresh = [new_instance(self.subject, mutant, seed) for seed in stack]
                try:
                    self._train(fresh, mutant, stack)
                except Exception as error:
                    # A real fault fails again below, when the instance trains alone.
                    if len(stack) == 1:
                        raise
                    together = len(stack) // 2 if isinstance(error, torch.OutOfMemoryError) else 1
                    logger.warning("Training %d at a time. A stack failed: %.150s", together, error)
                    continue
                models += fresh
                bar.update(len(stack))
        if mutant.operator not in OPERATORS and all(map(has_diverged, models)):
            raise MutamorphError(
                "Training diverged without any fault. Lower training.learning_rate."
            )
        return models

    def _train(self, models: Sequence[Model], mutant: Mutant, seeds: Sequence[int]) -> None:
        examples = [
            mutate_examples(self.examples, mutant, derive_seed(seed, "fault")) for seed in seeds
        ]
        train(models, examples, mutate_recipe(self.recipe, mutant), seeds, self.validation)
