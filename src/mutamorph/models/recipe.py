"""The recipe that trains a subject's model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from mutamorph.core.errors import suggest
from mutamorph.core.settings import CodeRef, Settings
from mutamorph.core.tasks.base import Task

REGRESSION_LOSSES = ("mae", "mse", "mape", "msle", "log_cosh", "huber")
LOSSES = (
    *REGRESSION_LOSSES,
    *("hinge", "squared_hinge", "categorical_hinge"),
    *("cross_entropy", "binary_cross_entropy", "kl_divergence", "poisson"),
)
# nn.Sequential names its layers 0, 1, ..., which YAML reads as numbers.
LayerName = Annotated[str, Field(coerce_numbers_to_str=True)]
Optimizer = Literal["adam", "adamw", "sgd", "adadelta", "rmsprop", "adagrad", "adamax", "nadam"]


class LossName(CodeRef):
    """A loss that is built in, or the user's function."""

    def path(self) -> Path | None:
        return None if self in LOSSES else super().path()

    @classmethod
    def parse(cls, text: str) -> Self:
        if ":" in text:
            return super().parse(text)
        if text not in LOSSES:
            raise ValueError(f"'{text}' is no loss. {suggest(text, LOSSES)}")
        return cls(text)


class TrainingConfig(Settings):
    epochs: PositiveInt = 6
    """Passes over the training inputs."""
    batch_size: PositiveInt = 64
    """Inputs a batch."""
    batches_per_step: PositiveInt = 1
    """Gradients of this many batches add up to one step of the optimiser."""
    loss: LossName | None = None
    """A name, or `FILE.py:FUNCTION` of outputs and labels. Default: cross-entropy, or `mse`."""
    optimizer: Optimizer = "adam"
    """The optimiser."""
    learning_rate: PositiveFloat = 0.003
    """Its initial rate."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """For `sgd`."""
    weight_decay: float = Field(default=0, ge=0)
    """The optimiser's own weight decay."""
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    """How the rate falls to zero from step to step, if it does."""
    penalties: dict[LayerName, Literal["l1", "l2", "l1_l2"]] = Field(default_factory=dict)
    """By layer name, a penalty on its weights that is added to the loss."""
    penalty_factor: PositiveFloat = 0.01
    """Multiplies each sum of absolute or squared weights."""
    clip_norm: PositiveFloat | None = None
    """Longer gradients are scaled down to this norm."""
    clip_value: PositiveFloat | None = None
    """Each element of a gradient is clipped to this size."""
    patience: PositiveInt | None = None
    """Stops after this many epochs without a lower validation loss, and keeps the best weights."""
    together: PositiveInt | None = None
    """Instances of a mutant that train as one stacked network. Default: 1, or 20 on a GPU."""
    threads: PositiveInt = 1
    """CPU threads of a training job. Their number changes the weights, so it is fixed here."""

    def loss_for(self, task: Task) -> str:
        return self.loss or task.usual_loss

    @model_validator(mode="after")
    def _clips_one_way(self) -> Self:
        if self.clip_norm and self.clip_value:
            raise ValueError("`clip_norm` and `clip_value` exclude each other. Keep one")
        return self
