"""Settings of the composite-relation study."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Settings, Share
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.settings import ModelConfig, PreprocessConfig
from mutamorph.relations.settings import RelationsConfig

TABLES = {
    "analysis": ("composites", "strengths", "order", "suite"),
    "complementarity": ("complementarity", "correlations"),
    "augmentation": ("augmentation", "augmentation_draws"),
    "budget": ("budget",),
}
"""Each part of the study, and its tables."""


def ladders_of(relations: RelationsConfig) -> list[list[str]]:
    """The levels of each ladder that has one to train on and one to hold out, mildest first."""
    ladders: dict[str, list[str]] = {}
    for relation in sorted(relations.use or [], key=lambda relation: relation.level):
        ladders.setdefault(relation.family, []).append(relation.name)
    return [levels for levels in ladders.values() if len(levels) > 1]


class ExtractorConfig(Settings):
    model: ModelConfig
    """Any model source. A built-in one without `weights` is trained on `data.train`."""
    preprocess: PreprocessConfig = Field(default_factory=PreprocessConfig)
    """What happens to an image before the extractor."""
    layer: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The module whose output is the features. Default: what enters the last dense layer."""
    training: TrainingConfig | None = None
    """The recipe, if the extractor is trained here."""

    @property
    def is_trained_here(self) -> bool:
        is_builtin = self.model.source.kind == "builtin"
        return self.model.weights is None and (is_builtin or self.training is not None)


class SuiteConfig(Settings):
    size: PositiveInt = 10
    """The most relations to recommend."""
    coverage: Share = 1
    """Stop sooner, once they cover this share of the fault types on the choosing half."""


class AugmentationConfig(Settings):
    methods: list[Literal["online", "offline"]] | None = Field(default=None, min_length=1)
    """`online` gives each input one relation or none in each epoch; `offline` adds them all.
    Default: `online` if the relations have ladders, and otherwise both."""
    learning_rate: PositiveFloat | None = None
    """For fine-tuning weights that you bring. Default: a tenth of `training.learning_rate`."""
    ladders: PositiveInt = 3
    """If the relations have ladders, training aims at this many of the weakest."""
    draws: PositiveInt = 5
    """Without ladders: seeded samples of composites and sources that compare the models."""
    composites: NonNegativeInt = 50
    """Composites a draw. The single relations are always added."""
    strength: PositiveInt = 5
    """They are drawn from strength 2 up to this."""
    sources: NonNegativeInt = 1000
    """Sources a draw. 0 means all."""


class BudgetConfig(Settings):
    passes: int | None = Field(default=None, ge=2)
    """Model passes to spend, those on the sources included. Default: three for each source."""

    def passes_for(self, sources: int) -> int:
        return self.passes or 3 * sources


class StudyConfig(Settings):
    extractors: dict[str, ExtractorConfig] = Field(default_factory=dict)
    """By subject, the network whose features give delta M. Default: the model under test."""
    dimensions: PositiveInt = 8
    """Principal components of the features that are kept."""
    suite: SuiteConfig = Field(default_factory=SuiteConfig)
    """The recommended suite."""
    augmentation: AugmentationConfig | None = None
    """Adds augmented training to the stage. `{}` takes the defaults."""
    budget: BudgetConfig | None = None
    """Settings of the target `budget`. They also add it to the stage."""

    def check_subjects(self, subjects: list[str]) -> None:
        for name in self.extractors.keys() - set(subjects):
            raise ValueError(f"study.extractors: '{name}' is no subject. {suggest(name, subjects)}")
