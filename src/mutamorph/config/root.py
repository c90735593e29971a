"""The whole config."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from mutamorph.config.base import Section
from mutamorph.config.evolve import EvolveConfig
from mutamorph.config.mutation import MutationConfig
from mutamorph.config.programs import ProgramConfig
from mutamorph.config.ranking import RankingConfig
from mutamorph.config.simulations import SimulationConfig
from mutamorph.config.study import StudyConfig
from mutamorph.config.validity import ValidityConfig

NAME_PATTERN = r"\w[\w.-]*"
Name = Annotated[str, StringConstraints(pattern=f"^{NAME_PATTERN}$")]
Stage = Literal["failures", "study", "rank", "evolve"]


class Config(Section):
    seed: int = Field(default=0, ge=0)
    """Fixes every random choice."""
    stages: list[Stage] = ["failures"]  # noqa: RUF012
    """What the default target builds for each subject."""
    programs: dict[Name, ProgramConfig] = Field(default_factory=dict)
    """Numeric functions whose relations are to be discovered."""
    simulations: dict[Name, SimulationConfig] = Field(default_factory=dict)
    """Traces to check against rules."""
    validity: ValidityConfig = Field(default_factory=ValidityConfig)
    study: StudyConfig = Field(default_factory=StudyConfig)
    ranking: RankingConfig = Field(default_factory=RankingConfig)
    mutation: MutationConfig = Field(default_factory=MutationConfig)
    evolve: EvolveConfig = Field(default_factory=EvolveConfig)

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [*self.programs, *self.simulations, "report.html"]
        for name, uses in Counter(name.casefold() for name in names).items():
            if uses > 1:
                raise ValueError(f"the name '{name}' is used twice under results/. Rename one")
        return self
