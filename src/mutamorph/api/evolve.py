"""`mutamorph.evolve`: which new inputs would make my test set notice a training bug?"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.api.mutate import Build, Instances, Mutate, is_labelled, mutation_from, trainable
from mutamorph.api.relations import validity_from
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import MaxSide
from mutamorph.stages.evolve.export import export_augmented
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.evolve.result import Evolution
from mutamorph.stages.evolve.scoring import score_new_inputs
from mutamorph.stages.evolve.search import InputSearch
from mutamorph.stages.evolve.settings import NO_SEEDS, EvolveConfig
from mutamorph.stages.mutation.result import ORIGINAL, Analysis, Mutation
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.subjects.subject import Subject
from mutamorph.validity.settings import ValidityConfig


class Evolve(Mutate):
    """The new inputs and their kills. `score` and `check` concern the test set without them."""

    def __init__(
        self, found: Mutation, analysis: Analysis, new: Evolution, subject: Subject
    ) -> None:
        super().__init__(found, analysis)
        self._new, self._subject = new, subject

    @cached_property
    def kills(self) -> pd.DataFrame:
        """One row for each mutant and suite."""
        return self._new.kills.frame.copy()

    @cached_property
    def new_inputs(self) -> pd.DataFrame:
        """One row for each new input. `image` is a PNG file's bytes."""
        return self._new.new_inputs.frame.copy()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For each target and method, means over the runs."""
        return self._new.summary.frame.copy()

    def export(self, folder: StrPath) -> Path:
        """Writes the test set and the new inputs as image files, into a new or empty folder."""
        home = Path(folder).resolve()
        if home == Path.cwd() or (home.exists() and (home.is_file() or any(home.iterdir()))):
            raise MutamorphError(f"'{folder}' is in use and would be replaced. Name a new folder.")
        export_augmented(self._subject, self._new.new_inputs, home)
        return Path(folder)

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"evolve": self._new}

    def _preview(self) -> pd.DataFrame:
        return self.summary


def evolve(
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
    validity: str | Mapping[str, Any] = "auto",
    seed: int = 0,
    **settings: Any,
) -> Evolve:
    """Does what `mutate` does, and then searches for inputs that expose the faults it missed.

    They descend from the labelled `validation` images. `settings` are the config's keys under
    `mutation` and `evolve`, such as `operators` and `methods`.
    """
    shared = {key: settings.pop(key) for key in MutationConfig.model_fields if key in settings}
    mutation, config = mutation_from(shared), parse(EvolveConfig, settings)
    config.check_guides(mutation.guides)
    recipe = parse(TrainingConfig, training or {})
    valid = parse(ValidityConfig, {"method": validity} if isinstance(validity, str) else validity)
    given: dict[str, Any] = {"classes": classes, "preprocess": preprocess, "max_side": max_side}
    given |= {"pixel_range": pixel_range, "background": background}
    subject = trainable(build, train, test, validation, task=task, seed=seed, **given)
    if config.pool not in subject.splits or not is_labelled(subject, config.pool):
        add = "`validation=(images, labels)`"
        raise MutamorphError(NO_SEEDS.format(add=add, setting='`pool="train"`'))

    with subject.borrowed():
        instances = Instances(subject, recipe, mutation)
        guides_of, judges_of = cache(instances.guides), cache(instances.judges)
        false_alarm = max(valid.false_alarm, config.false_alarm)
        strict = validity_from(dict(valid) | {"false_alarm": false_alarm}, subject)
        # Before any mutant is trained, so that what cannot be searched is refused early.
        pool = choose_pool(subject, guides_of(ORIGINAL), strict, config)
        searches = [
            InputSearch(subject, pool, guides_of, strict, config, method, run + 1)
            for method in config.methods_for(subject.task)
            for run in range(config.runs)
        ]
        found, analysis = instances.analyse(guides_of, judges_of)
        runs = [search.against_all(found.targets) for search in searches]
        new = score_new_inputs(subject, found, analysis, judges_of, pool, runs)
    return Evolve(found, analysis, new, subject)
