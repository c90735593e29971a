"""Settings of the model comparison and the human check."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, StringConstraints, model_validator

from mutamorph.config.base import Section, UserFile
from mutamorph.config.model import ModelConfig, PreprocessConfig
from mutamorph.config.subjects import SubjectConfig
from mutamorph.errors import suggest


class BaselineConfig(Section):
    subject: str | None = None
    """The subject whose model it is compared with. Default: the only one."""
    weights: UserFile | None = None
    """Other weights for the subject's own network, such as the last release's."""
    model: ModelConfig | None = None
    """Or another model altogether, with the same task."""
    preprocess: PreprocessConfig | None = None
    """Default: the subject's, but another hub model keeps its own."""

    def in_place_of(self, subject: SubjectConfig) -> dict[str, Section]:
        """The `model` and `preprocess` that replace the subject's."""
        model = self.model or subject.model.model_copy(update={"weights": self.weights})
        has_its_own = model.source.kind in ("torchvision", "timm", "hf")
        is_other = has_its_own and model.source != subject.model.source
        usual = PreprocessConfig() if is_other else subject.preprocess
        return {"model": model, "preprocess": self.preprocess or usual}

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if (self.weights is None) == (self.model is None):
            raise ValueError("give either `weights` or `model`")
        model = self.model
        if model and not model.weights and (model.source.kind == "builtin" or not model.pretrained):
            raise ValueError(f"{model.source} is untrained. Add model.weights")
        return self


class ReviewConfig(Section):
    baselines: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")], BaselineConfig] = (
        Field(default_factory=dict)
    )
    """Earlier or rival models, each tested on a subject's own follow-ups."""
    sample_size: PositiveInt = 20
    """Human check: follow-ups to export for each strength and verdict of the validator."""

    def baselines_of(self, subject: str) -> list[str]:
        return [name for name, rival in self.baselines.items() if rival.subject in (subject, None)]

    def check_subjects(self, subjects: dict[str, SubjectConfig]) -> None:
        for name, baseline in self.baselines.items():
            key, wanted = f"review.baselines.{name}", baseline.subject
            if wanted is None and len(subjects) != 1:
                raise ValueError(f"{key}: add `subject`, to say which model it is compared with")
            if wanted is not None and wanted not in subjects:
                raise ValueError(
                    f"{key}: there is no subject '{wanted}'. {suggest(wanted, subjects)}"
                )
            model = subjects[wanted or next(iter(subjects))].model
            if baseline.weights and not model.has_layers:
                raise ValueError(
                    f"{key}: {model.source} holds its own weights. Give `model` instead"
                )
