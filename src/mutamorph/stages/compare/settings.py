"""Settings of the comparison with other models."""

from typing import Self

from pydantic import Field, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import Name, Settings, UserFile
from mutamorph.models.settings import ModelConfig, PreprocessConfig
from mutamorph.subjects.settings import SubjectConfig


class BaselineConfig(Settings):
    subject: str | None = None
    """The subject whose model it is compared with. Default: the only one."""
    weights: UserFile | None = None
    """Other weights for the subject's own network, such as the last release's."""
    model: ModelConfig | None = None
    """Or another model altogether, with the same task."""
    preprocess: PreprocessConfig | None = None
    """Default: the subject's, but another hub model keeps its own."""

    def in_place_of(self, subject: SubjectConfig) -> dict[str, Settings]:
        """The `model` and `preprocess` that replace the subject's."""
        model = self.model or subject.model.model_copy(update={"weights": self.weights})
        is_other = model.is_another_hub_than(subject.model.source)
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


class CompareConfig(Settings):
    baselines: dict[Name, BaselineConfig] = Field(default_factory=dict)
    """Earlier or rival models, each tested on a subject's own follow-ups."""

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
            if baseline.weights and "training" not in model.capabilities:
                raise ValueError(
                    f"{key}: {model.source} holds its own weights. Give `model` instead"
                )
