"""A subject: a model, its task and its data."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from mutamorph.config.base import Section
from mutamorph.config.data import DataConfig
from mutamorph.config.model import ModelConfig, PreprocessConfig
from mutamorph.config.relations import RelationsConfig
from mutamorph.config.training import TrainingConfig
from mutamorph.config.validity import ValidityConfig

TaskName = Literal["classification", "multilabel", "regression"]


class SubjectConfig(Section):
    task: TaskName = "classification"
    """What the model predicts."""
    data: DataConfig
    """Its inputs."""
    model: ModelConfig
    """The model under test."""
    preprocess: PreprocessConfig = Field(default_factory=PreprocessConfig)
    """What happens to an image, scaled to [0, 1], before the model."""
    training: TrainingConfig | None = None
    """The recipe. It trains the model if there are no `weights`, and it trains the mutants."""
    tolerance: float | None = Field(default=None, ge=0)
    """Regression: a larger change of output is a failure. Default: a tenth of the standard
    deviation of the outputs on the sources."""
    bucket: PositiveFloat | None = None
    """Regression: the width to which outputs are rounded for fault types. Default: `tolerance`."""
    relations: RelationsConfig | None = None
    """Replaces the top-level `relations` for this subject."""
    validity: ValidityConfig | None = None
    """Replaces the top-level `validity` for this subject."""

    @property
    def recipe(self) -> TrainingConfig:
        return self.training or TrainingConfig()

    @property
    def is_trained_here(self) -> bool:
        untrained = self.model.source.kind == "builtin" or not self.model.pretrained
        return self.model.weights is None and (untrained or self.training is not None)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.is_trained_here and not self.data.train:
            raise ValueError(
                f"{self.model.source} must be trained: add data.train or model.weights"
            )
        if self.training and not self.model.has_layers:
            raise ValueError(f"{self.model.source} cannot be trained. Remove `training`")
        if self.task != "regression" and (self.tolerance is not None or self.bucket):
            raise ValueError("`tolerance` and `bucket` need `task: regression`")
        needed = {"voc": "multilabel", "coco": "multilabel", "udacity": "regression"}
        task = needed.get(self.data.format, self.task)
        if task != self.task and self.data.labelled:
            raise ValueError(
                f"{self.data.format} labels need `task: {task}`. Set it, or data.labelled: false"
            )
        return self


class DataSpec(Section):
    """All that a job needs to read a subject's inputs. It says nothing of the model."""

    data: DataConfig
    task: TaskName = "classification"
    seed: int = 0
    max_side: int | None = 512


class SubjectSpec(DataSpec):
    """All that a job needs to read a subject's inputs and run its model."""

    model: ModelConfig
    preprocess: PreprocessConfig = Field(default_factory=PreprocessConfig)
    trained: str | None = None
    """The weights that the workflow trained."""
