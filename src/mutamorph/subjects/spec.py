"""What a job is told of a subject. It holds no relations, so that they retrain nothing."""

from pydantic import Field

from mutamorph.data.settings import DataSpec
from mutamorph.models.settings import ModelConfig, PreprocessConfig


class SubjectSpec(DataSpec):
    """All that a job needs to read a subject's inputs and run its model."""

    model: ModelConfig
    preprocess: PreprocessConfig = Field(default_factory=PreprocessConfig)
    trained: str | None = None
    """The weights that the workflow trained."""
    is_task_written: bool = True
    """If not, `task` is only the default."""

    def for_training(self) -> "SubjectSpec":
        """Testing in another precision must not train anything again."""
        return self.model_copy(update={"model": self.model.model_copy(update={"precision": None})})
