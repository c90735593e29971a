"""`mutamorph.mutate`: would my test set notice a training bug?"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd
from torch import nn

from mutamorph.api.inputs import as_pair
from mutamorph.api.result import Result, refuse_limits
from mutamorph.api.subject import GivenSubject
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.gate import CheckConfig
from mutamorph.data.settings import Split
from mutamorph.models.model import Model
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import MaxSide
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.instances import ease_of, measure_judges
from mutamorph.stages.mutation.mutants import ORIGINAL, Mutant
from mutamorph.stages.mutation.outcomes import weak_rows
from mutamorph.stages.mutation.result import Mutation
from mutamorph.stages.mutation.scoring import score_mutants
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.stages.mutation.trainer import Trainer

Build = Callable[[], nn.Module] | str | Mapping[str, Any]
"""A function that returns a new network, a `source`, or a config's whole `model`."""


class Mutate(Result):
    """The tables of mutation analysis."""

    def __init__(self, found: Mutation, analysis: Analysis) -> None:
        self._found = found
        self.weak_set = pd.DataFrame({"source": analysis.weak})
        """The positions of the easiest test inputs."""

    @property
    def score(self) -> float | None:
        """The test set's mutation score, from 0 to 1. None if no fault harms the model."""
        return self._found.notes["score"]

    @cached_property
    def mutants(self) -> pd.DataFrame:
        """One row for each configuration that was trained, and one for the control."""
        return self._found.mutants.frame.copy()

    @cached_property
    def operators(self) -> pd.DataFrame:
        """One row for each operator, with its own score."""
        return self._found.operators.frame.copy()

    def _parts(self) -> dict[str, Any]:
        return {"mutation": self._found}

    def _checked(self, limits: CheckConfig) -> dict[str, Any]:
        refuse_limits(limits, "min_mutation_score")
        return {"mutation": self._found}

    def _preview(self) -> pd.DataFrame:
        return self.mutants[["mutant", "fault", "killed_train", "killed_test", "error_test"]]


def mutate(
    build: Build,
    *,
    train: Any,
    test: Any,
    validation: Any = None,
    training: Mapping[str, Any] | None = None,
    task: str | None = None,
    classes: Sequence[str] | None = None,
    preprocess: Any = None,
    max_side: MaxSide = "auto",
    pixel_range: Sequence[float] | None = None,
    background: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Mutate:
    """Trains `build()` with and without injected faults, and says which ones `test` notices.

    Each split is a pair `(images, labels)`, or images that bring their own labels. `training` is
    the recipe, and `settings` are the config's keys under `mutation`, such as `operators` and
    `judges`. The rest is as for `scan`.
    """
    config, recipe = mutation_from(settings), parse(TrainingConfig, training or {})
    given: dict[str, Any] = {"classes": classes, "preprocess": preprocess, "max_side": max_side}
    given |= {"pixel_range": pixel_range, "background": background}
    subject = trainable(build, train, test, validation, task=task, seed=seed, **given)
    with subject.borrowed():
        instances = Instances(subject, recipe, config)
        return Mutate(*instances.analyse(instances.guides, instances.judges))


def mutation_from(settings: Mapping[str, Any]) -> MutationConfig:
    config = parse(MutationConfig, settings)
    if config.trained or any(entry.subjects for entry in config.operators):
        key = "trained" if config.trained else "subjects"
        raise MutamorphError(f"{key}: only a config has it. Leave it out, or use the workflow.")
    return config


def trainable(build: Build, train: Any, test: Any, validation: Any, **given: Any) -> GivenSubject:
    if isinstance(build, nn.Module):
        raise MutamorphError(
            "build: mutants are trained anew, so give a function that returns a new network, such "
            f"as the class {type(build).__name__}."
        )
    splits: dict[Split, Any] = {"test": test, "validation": validation, "train": train}
    pairs = {split: as_pair(own) for split, own in splits.items() if own is not None}
    subject = GivenSubject(build, pairs, is_factory=True, **given)
    for split in ("train", "test"):
        if not is_labelled(subject, split):
            raise MutamorphError(f"{split}: it has no labels. Give a pair (images, labels).")
    return subject


def is_labelled(subject: GivenSubject, split: Any) -> bool:
    labels = subject.inputs(split).labels
    return labels is not None and bool(subject.task.is_labelled(labels).any())


class Instances:
    """Trains a configuration's guides or judges when they are asked for."""

    def __init__(
        self, subject: GivenSubject, recipe: TrainingConfig, config: MutationConfig
    ) -> None:
        one, other = (subject.built(seed).network for seed in (0, 1))
        learning = {id(weights) for weights in one.parameters() if weights.requires_grad}
        if learning & set(map(id, other.parameters())):
            raise MutamorphError(
                "build: two calls returned the same weights, so each training would go on from "
                "the last. Make a new network in each call, or return copy.deepcopy(network)."
            )
        subject.model = subject.untrained(0)
        self.subject, self.config, self.trainer = subject, config, Trainer(subject, recipe)

    def guides(self, name: str) -> list[Model]:
        return self.trainer.instances(Mutant.parse(name), "guides", self.config.guides)

    def judges(self, name: str) -> list[Model]:
        return self.trainer.instances(Mutant.parse(name), "judges", self.config.judges)

    def analyse(
        self, guides_of: Callable[[str], list[Model]], judges_of: Callable[[str], list[Model]]
    ) -> tuple[Mutation, Analysis]:
        """The caller decides whether instances are kept once they are measured."""
        subject, config = self.subject, self.config
        space = self.trainer.list_mutants(config, Result.name)
        ease = ease_of(guides_of(ORIGINAL), subject.dataset("test"))
        weak = weak_rows(ease, config.weak, subject.task)
        analysis = Analysis(
            space, lambda name: measure_judges(subject, judges_of(name)), weak, config.killing
        )
        return score_mutants(analysis, subject.task.name, config.drop_unstable), analysis
