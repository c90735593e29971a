"""The whole config."""

from collections import Counter
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from mutamorph.core.gate import CheckConfig
from mutamorph.core.settings import Name
from mutamorph.stages.compare.settings import CompareConfig
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.human_check.settings import HumanCheckConfig
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.stages.rank.settings import RankingConfig
from mutamorph.stages.study.settings import StudyConfig
from mutamorph.stages.traces.settings import SimulationConfig
from mutamorph.subjects.settings import SubjectsConfig
from mutamorph.subjects.shrinking import ModelSetup

Stage = Literal["failures", "study", "rank", "mutation", "evolve"]


class ReviewConfig(HumanCheckConfig, CompareConfig):
    pass


class Config(SubjectsConfig):
    stages: list[Stage] = ["failures"]  # noqa: RUF012
    """What the default target builds for each subject. `evolve` includes `mutation`."""
    programs: dict[Name, ProgramConfig] = Field(default_factory=dict)
    """Numeric functions whose relations are to be discovered."""
    simulations: dict[Name, SimulationConfig] = Field(default_factory=dict)
    """Traces to check against rules."""
    study: StudyConfig = Field(default_factory=StudyConfig)
    ranking: RankingConfig = Field(default_factory=RankingConfig)
    mutation: MutationConfig = Field(default_factory=MutationConfig)
    evolve: EvolveConfig = Field(default_factory=EvolveConfig)
    review: ReviewConfig = Field(default_factory=ReviewConfig)
    check: CheckConfig = Field(default_factory=CheckConfig)

    def runs(self, stage: str) -> bool:
        """Whether the default target includes a stage. Those without a switch follow their keys."""
        wanted = {*self.stages, *["mutation"] * ("evolve" in self.stages)}
        return stage in wanted or stage not in get_args(Stage)

    def models_of(self, name: str) -> list[ModelSetup]:
        baselines = (self.review.baselines[rival] for rival in self.review.baselines_of(name))
        rivals: list[Any] = [baseline.in_place_of(self.subjects[name]) for baseline in baselines]
        return super().models_of(name) + [(one["model"], one["preprocess"]) for one in rivals]

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [*self.subjects, *self.programs, *self.simulations, "report.html", "findings.txt"]
        for name, uses in Counter(name.casefold() for name in names).items():
            if uses > 1:
                raise ValueError(f"the name '{name}' is used twice under results/. Rename one")
        self.study.check_subjects(list(self.subjects))
        self.mutation.check_subjects(list(self.subjects))
        self.evolve.check_guides(self.mutation.guides)
        self.ranking.check_subjects(list(self.subjects))
        self.review.check_subjects(self.subjects)
        self.check.check_baselines(list(self.review.baselines))
        return self
