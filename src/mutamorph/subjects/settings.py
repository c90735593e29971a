"""A subject: a model, its task and its data."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator
from pydantic_core import to_json

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.settings import Name, Settings
from mutamorph.core.tasks.detection import LOWEST_THRESHOLD
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.formats.registry import FORMATS
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import DataConfig, DataSpec, TaskName
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.settings import ModelConfig, PreprocessConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.subjects.columns import trained_columns
from mutamorph.subjects.shrinking import (
    ModelSetup,
    Shrinking,
    ask_in_another_process,
    shrinking,
    spatial_shrinking,
)
from mutamorph.subjects.spec import SubjectSpec
from mutamorph.validity.settings import ValidityConfig

Score = Annotated[float, Field(ge=LOWEST_THRESHOLD, le=1)]


class Matching(Settings):
    thresholds: tuple[Score, Score] | None = None
    """Detection: an object that scores the higher one on an image must score the lower one on its
    follow-up, and the reverse. Default: `[0.25, 0.5]`."""
    min_iou: float | None = Field(default=None, gt=0, le=1)
    """Detection and segmentation: the least overlap of a box or a region with its moved original.
    Default: 0.5."""

    @property
    def limits(self) -> dict[str, Any]:
        return {key: own for key in Matching.model_fields if (own := getattr(self, key))}

    @field_validator("thresholds")
    @classmethod
    def _rise(cls, scores: tuple[float, float] | None) -> tuple[float, float] | None:
        if scores and scores[0] > scores[1]:
            raise ValueError("write the lower score first, as in [0.25, 0.5]")
        return scores


class SubjectConfig(Matching):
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
    deviation of the outputs on the sources, wild ones left out."""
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
        try:
            is_spatial = TASKS[self.task].with_limits(self.limits).is_spatial
        except MutamorphError as error:
            raise ValueError(str(error)) from None
        if is_spatial and (self.is_trained_here or self.data.modality != "image"):
            raise ValueError(
                f"{self.task} needs images and a trained model. Give model.weights, no `training`"
            )
        if self.is_trained_here and not self.data.train:
            raise ValueError(
                f"{self.model.source} must be trained: add data.train or model.weights"
            )
        if self.training and "training" not in self.model.capabilities:
            raise ValueError(f"{self.model.source} cannot be trained. Remove `training`")
        if TASKS[self.task].has_classes and (self.tolerance is not None or self.bucket):
            raise ValueError("`tolerance` and `bucket` need `task: regression`")
        tasks = FORMATS[self.data.format].tasks
        if tasks and self.task not in tasks and self.data.labelled:
            raise ValueError(
                f"{self.data.format} labels need `task: {' or '.join(tasks)}`. Set it, or "
                "data.labelled: false"
            )
        return self


class SubjectsConfig(Settings):
    """The part of the config that every stage shares."""

    seed: int = Field(default=0, ge=0)
    """Fixes every random choice."""
    subjects: dict[Name, SubjectConfig] = Field(default_factory=dict)
    """Models to test. Each name is a folder under `results/`."""
    relations: RelationsConfig = Field(default_factory=RelationsConfig)
    validity: ValidityConfig = Field(default_factory=ValidityConfig)
    shard_size: PositiveInt | None = None
    """Sources a job, at most. Default: 1,000 images. Texts and table rows get as many as make a
    job's passes outweigh its reading of the file."""

    def relations_of(self, name: str) -> RelationsConfig:
        subject = self.subjects[name]
        return (subject.relations or self.relations).for_modality(subject.data.modality)

    def validity_of(self, name: str) -> ValidityConfig:
        subject = self.subjects[name]
        if not MODALITIES[subject.data.modality].has_pixels:
            return ValidityConfig(method="none")
        return subject.validity or self.validity

    def data_spec(self, name: str) -> DataSpec:
        subject = self.subjects[name]
        is_spatial = TASKS[subject.task].is_spatial
        spec = DataSpec(
            data=subject.data.model_copy(update={"classes": None}),
            task=subject.task,
            seed=self.seed,
            trained_columns=trained_columns(subject.model.weights)
            if subject.data.modality == "table"
            else (),
            imagenet_crop=self.relations_of(name).imagenet_crop and not is_spatial,
        )
        if spec.imagenet_crop or not MODALITIES[subject.data.modality].has_pixels:
            return spec
        max_side, models = self.relations_of(name).max_side, self.models_of(name)
        if is_spatial:
            return spec.model_copy(update=spatial_shrinking(max_side, models)._asdict())
        if (key := to_json([spec, max_side, models])) not in self._shrinkings:
            splits = None if subject.data.format == "torchvision" else _readable_splits(spec)
            self._shrinkings[key] = shrinking(max_side, models, splits, ask_in_another_process)
        return spec.model_copy(update=self._shrinkings[key]._asdict())

    def models_of(self, name: str) -> list[ModelSetup]:
        """The models that get a subject's inputs."""
        return [(self.subjects[name].model, self.subjects[name].preprocess)]

    @cached_property
    def _shrinkings(self) -> dict[bytes, Shrinking]:
        return {}

    def subject_spec(self, name: str, trained: str | None = None) -> SubjectSpec:
        subject = self.subjects[name]
        fields = dict(self.data_spec(name)) | {"data": subject.data, "trained": trained}
        # A model that is trained here learns the task from its labels.
        fields["is_task_written"] = "task" in subject.model_fields_set or subject.is_trained_here
        return SubjectSpec(**fields, model=subject.model, preprocess=subject.preprocess)


def _readable_splits(spec: DataSpec) -> Iterator[Dataset]:
    from mutamorph.data.splits import read_split

    for split in spec.data.splits:
        with suppress(MutamorphError):  # Planning reads them too, and says what is wrong.
            yield read_split(spec, split)
