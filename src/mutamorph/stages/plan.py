"""What a stage tells the workflow before any job runs. Plans load neither torch nor Snakemake.

A rule calls a plan's method with its wildcards: first the name of the subject, program or
simulation, and then any other that the method names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from mutamorph.core.errors import MutamorphError
from mutamorph.core.gate import CheckConfig
from mutamorph.core.predictor import Capability, lacking
from mutamorph.core.tasks.table import TASKS
from mutamorph.subjects.plan import SubjectPlan

Finished = Callable[..., Any]
"""From a checkpoint's name and wildcards to its outputs. It waits until that job has run."""


class Part(NamedTuple):
    """One stored result, for the report or the gate."""

    files: list[str]
    arguments: tuple[str, ...] = ()
    """What the stage's `load` takes after the folder."""


class StagePlan(ABC):
    title: ClassVar[str] = "This stage"
    requires: ClassVar[tuple[Capability, ...]] = ()
    takes_spatial: ClassVar[bool] = False
    """Whether it supports tasks whose answers are boxes or masks."""

    def __init__(self, subjects: SubjectPlan) -> None:
        self.subjects, self.shared = subjects, subjects.config

    @abstractmethod
    def parts(self, name: str) -> list[Part]:
        """What the report shows."""

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        """What the gate reads."""
        return []

    def needs(self, name: str) -> str | None:
        """What a subject lacks for this stage, if anything."""
        subject = self.shared.subjects.get(name)
        if subject and TASKS[subject.task].is_spatial:
            return None if self.takes_spatial else f"{self.title} does not support {subject.task}."
        if self.requires and (
            wanted := lacking(self.requires, self.shared.subjects[name].model.capabilities)
        ):
            return f"{self.title} needs {wanted}, not an exported file."
        return None

    def require(self, name: str) -> None:
        if needs := self.needs(name):
            raise MutamorphError(f"subjects.{name}: {needs}")


def files_of(name: str, *files: str) -> list[str]:
    return [f"results/{name}/{file}" for file in files]


def tables_of(name: str, *tables: str) -> list[str]:
    return files_of(name, *(f"{table}.parquet" for table in tables))
