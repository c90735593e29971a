"""The whole config."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, StringConstraints, model_validator

from mutamorph.config.base import Section
from mutamorph.config.check import CheckConfig
from mutamorph.config.evolve import EvolveConfig
from mutamorph.config.mutation import MutationConfig
from mutamorph.config.programs import ProgramConfig
from mutamorph.config.ranking import RankingConfig
from mutamorph.config.relations import RelationsConfig
from mutamorph.config.review import ReviewConfig
from mutamorph.config.simulations import SimulationConfig
from mutamorph.config.study import StudyConfig
from mutamorph.config.subjects import DataSpec, SubjectConfig, SubjectSpec
from mutamorph.config.validity import ValidityConfig

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
Stage = Literal["failures", "study", "rank", "evolve"]


class Config(Section):
    seed: int = Field(default=0, ge=0)
    """Fixes every random choice."""
    stages: list[Stage] = ["failures"]  # noqa: RUF012
    """What the default target builds for each subject."""
    subjects: dict[Name, SubjectConfig] = Field(default_factory=dict)
    """Models to test. Each name is a folder under `results/`."""
    programs: dict[Name, ProgramConfig] = Field(default_factory=dict)
    """Numeric functions whose relations are to be discovered."""
    simulations: dict[Name, SimulationConfig] = Field(default_factory=dict)
    """Traces to check against rules."""
    relations: RelationsConfig = Field(default_factory=RelationsConfig)
    validity: ValidityConfig = Field(default_factory=ValidityConfig)
    study: StudyConfig = Field(default_factory=StudyConfig)
    ranking: RankingConfig = Field(default_factory=RankingConfig)
    mutation: MutationConfig = Field(default_factory=MutationConfig)
    evolve: EvolveConfig = Field(default_factory=EvolveConfig)
    review: ReviewConfig = Field(default_factory=ReviewConfig)
    check: CheckConfig = Field(default_factory=CheckConfig)
    shard_size: PositiveInt = 1000
    """Sources a job, at most."""

    def relations_of(self, name: str) -> RelationsConfig:
        subject = self.subjects[name]
        return (subject.relations or self.relations).for_modality(subject.data.modality)

    def validity_of(self, name: str) -> ValidityConfig:
        subject = self.subjects[name]
        if subject.data.modality != "image":
            return ValidityConfig(method="none")
        return subject.validity or self.validity

    def data_spec(self, name: str) -> DataSpec:
        subject = self.subjects[name]
        return DataSpec(
            data=subject.data.model_copy(update={"classes": None}),
            task=subject.task,
            seed=self.seed,
            max_side=self.relations_of(name).max_side,
        )

    def subject_spec(self, name: str, trained: str | None = None) -> SubjectSpec:
        subject = self.subjects[name]
        fields = dict(self.data_spec(name)) | {"data": subject.data, "trained": trained}
        return SubjectSpec(**fields, model=subject.model, preprocess=subject.preprocess)

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [*self.subjects, *self.programs, *self.simulations, "report.html", "findings.txt"]
        for name, uses in Counter(name.casefold() for name in names).items():
            if uses > 1:
                raise ValueError(f"the name '{name}' is used twice under results/. Rename one")
        self.study.check_subjects(list(self.subjects))
        self.mutation.check_subjects(list(self.subjects))
        self.evolve.check_guides(self.mutation.guides)
        self.review.check_subjects(self.subjects)
        return self
