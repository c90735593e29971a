"""Settings of ranking."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Settings, UserFile
from mutamorph.core.tasks.base import Task

Group = Literal["uncertainty", "neighbours", "relations", "prima"]
SPATIAL_GROUPS = ("uncertainty", "relations")
BatchName = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")]
SOURCES_PER_BLOCK = 200
"""Shards are made of whole blocks, so every input meets the same batches whatever their number."""


class PrimaConfig(Settings):
    setting: Literal["auto", "full", "light"] = "auto"
    """`full`: 100 mutants of each model rule, and every patch of an image. `light`: 25, and 40
    scattered mutants of each image rule. `auto`: the one that the model's size keeps quick, and
    for a large model neither."""
    model_mutants: int | None = Field(default=None, ge=0, le=10_000)
    """Mutants of each model rule, instead of the setting's."""
    input_mutants: int | None = Field(default=None, ge=1, le=10_000)
    """Mutants of each text, table or scattered image rule. Default: 50, or 40 for images."""
    patch_size: PositiveInt | None = None
    """`full`: the side of a patch in pixels. Default: 2, or what makes a grid of 16 x 16."""


class FeatureConfig(Settings):
    features: list[Group] = Field(default_factory=lambda: list(get_args(Group)), min_length=1)
    """The groups of features that are measured, and that the `default` ranker learns from.
    Detection and segmentation have only `uncertainty` and `relations`."""
    prima: PrimaConfig = Field(default_factory=PrimaConfig)
    """How many mutants PRIMA's features take."""
    neighbours: PositiveInt | None = 50_000
    """Neighbours come from a seeded sample of this many training inputs. `null` takes all."""


class RankerConfig(Settings):
    trees: int = Field(default=150, ge=1, le=10_000)
    """The boosted trees of the `default` ranker."""
    depth: int = Field(default=3, ge=1, le=16)
    """Their depth."""
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    """The weight of each new tree."""
    penalty: PositiveFloat = 30
    """The L2 penalty of the linear model that is averaged with the trees."""


class RankedSubject(Settings):
    mutants: list[UserFile] = Field(default_factory=list)
    """Weights files of your own mutants of the model, or folders of them: one more rule."""
    batches: dict[BatchName, UserFile] = Field(default_factory=dict)
    """New inputs in the subject's format, for the saved ranker to order."""


class RankingConfig(FeatureConfig):
    followups: float = Field(default=0.25, ge=0, le=1000)
    """The size of the seeded sample of follow-ups, as a multiple of the number of sources.
    Detection and segmentation rank none."""
    ranker: RankerConfig = Field(default_factory=RankerConfig)
    """How the `default` ranker learns. A change here runs no network again."""
    subjects: dict[str, RankedSubject] = Field(default_factory=dict)
    """Files that belong to one subject, under its name."""

    def of(self, subject: str) -> RankedSubject:
        return self.subjects.get(subject, RankedSubject())

    def check_subjects(self, subjects: list[str]) -> None:
        for name in self.subjects.keys() - set(subjects):
            raise ValueError(f"ranking.subjects: '{name}' is no subject. {suggest(name, subjects)}")

    def unfit_for(self, task: Task, subject: str = "") -> str | None:
        """What the user asked for that boxes and masks lack. By default it is just left out."""
        if not task.is_spatial:
            return None
        if self.of(subject).mutants:
            return f"subjects.{subject}.mutants: {task.name} is ranked without them. Remove them."
        written = self.model_fields_set
        if "features" in written and not set(self.features) <= set(SPATIAL_GROUPS):
            return f"features: {task.name} has only {' and '.join(SPATIAL_GROUPS)}. Keep those."
        for key in sorted(written & {"prima", "neighbours", "followups"}):
            if key != "followups" or self.followups:
                return f"{key}: {task.name} is ranked without them. Remove the key."
        return None

    @property
    def measuring(self) -> FeatureConfig:
        """The settings that features depend on."""
        features = [group for group in get_args(Group) if group in self.features]
        return FeatureConfig(features=features, prima=self.prima, neighbours=self.neighbours)

    @model_validator(mode="after")
    def _prima_is_measured(self) -> Self:
        has_mutants = any(subject.mutants for subject in self.subjects.values())
        if has_mutants and "prima" not in self.features:
            raise ValueError("`mutants` give PRIMA features. Add `prima` to `features`")
        return self
