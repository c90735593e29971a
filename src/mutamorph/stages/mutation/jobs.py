"""The steps of mutation analysis that run a network."""

import logging

from mutamorph.core.files import StrPath
from mutamorph.data.classes import output_classes
from mutamorph.models.networks.weights import read_weights
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.mutation.given import given_files
from mutamorph.stages.mutation.instances import (
    ease_of,
    instance_with,
    load_instances,
    measure_judges,
    save_instances,
)
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.outcomes import write_outcomes
from mutamorph.stages.mutation.planning import make_plan, most_configurations
from mutamorph.stages.mutation.search import SUITES, Plan
from mutamorph.stages.mutation.settings import MutationConfig, TrainedConfig
from mutamorph.stages.mutation.trainer import Trainer
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.spec import SubjectSpec
from mutamorph.subjects.subject import Subject

logger = logging.getLogger(__name__)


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


def plan_mutants(
    name: str, subject: Subject, recipe: TrainingConfig, config: MutationConfig
) -> Plan:
    """Also says what the plan will cost."""
    trainer = Trainer(subject, recipe)
    plan = make_plan(config, name, trainer.facts)
    mutants = most_configurations(plan, len(SUITES))
    judges, guides = (mutants + 2) * config.judges, (len(plan.searches) + 2) * config.guides
    bound = "up to " * any(search.span for search in plan.searches.values())
    passes = recipe.epochs * len(trainer.examples)
    logger.warning(
        f"Mutation analysis trains {bound}{mutants} mutants, the original and a control: "
        f"{bound}{judges:,} trainings for judges and up to {guides:,} for guides, each of "
        f"{passes:,} forward and backward passes. Instances that exist are reused."
        + " Judging new inputs may bisect the ranges further."
        * bool(bound)
    )
    return plan


def train_instances(
    subject: Subject, recipe: TrainingConfig, name: str, role: str, count: int, path: StrPath
) -> None:
    mutant = Mutant.parse(name)
    save_instances(path, mutant, Trainer(subject, recipe).instances(mutant, role, count))


def gather_instances(
    subject: ConfiguredSubject,
    trained: TrainedConfig,
    name: str,
    role: str,
    guides: int,
    path: StrPath,
) -> None:
    """Checks the user's weight files against the network, and stores them like trained ones."""
    mutant = Mutant.parse(name)
    files = given_files(trained, name, guides, subject.spec.model.weights)[role]
    logger.info("%s of %s: %s", role, name, ", ".join(map(str, files)))
    save_instances(
        path, mutant, [instance_with(subject, mutant, read_weights(f), f) for f in files]
    )


def measure_instances(subject: Subject, role: str, weights: StrPath, path: StrPath) -> None:
    models = load_instances(subject, weights)
    if role == "guides":
        write_outcomes(path, {"ease": ease_of(models, subject.dataset("test"))})
    else:
        write_outcomes(path, measure_judges(subject, models))
