"""What a builder is told, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from mutamorph.core.dataset import Column
from mutamorph.models.model import Model
from mutamorph.models.settings import ModelConfig, PreprocessConfig

Weights = dict[str, Tensor]
_TASKS = {
    "regression": "regression",
    "single_label_classification": "classification",
    "multi_label_classification": "multilabel",
}


class Blueprint(BaseModel):
    """What the data decides about a network. It is saved with the weights that we train."""

    outputs: int
    classes: list[str] | None = None
    shape: tuple[int, ...] = ()
    """Of one image after preprocessing."""
    columns: tuple[Column, ...] = ()
    keeps_input_transform: bool = False
    """Whether a resized Inception or GoogLeNet has `transform_input`. Older files lack the key."""


class Request(NamedTuple):
    config: ModelConfig
    modality: str
    blueprint: Blueprint | None = None
    """With one, a hub's network gets an output layer of that size."""
    weights: Weights | None = None
    """What will be loaded into the network afterwards."""
    spatial_task: str | None = None
    """`detection` or `segmentation`, if the subject is for one of those."""

    @property
    def name(self) -> str:
        return self.config.source.name

    @property
    def outputs(self) -> int | None:
        return self.blueprint.outputs if self.blueprint else None

    @property
    def needs_hub_weights(self) -> bool:
        return self.config.pretrained and self.weights is None


@dataclass
class Built:
    network: nn.Module
    classes: list[str] | None = None
    preprocess: PreprocessConfig = field(default_factory=PreprocessConfig)
    """The model's own, as far as the keys can describe it."""
    processor: Callable[[Tensor], Tensor] | None = None
    """Its library's preprocessing of one uint8 image, which is right where the two differ."""
    is_trained_here: bool = False
    """If so, what the network says of its task is out of date."""
    dtype: torch.dtype | None = None
    """The floats that it takes, if its parameters do not show them."""
    output: int | str | None = None
    """Which of several outputs holds the scores."""
    renamed: Callable[[Weights], Weights] | None = None
    """From the keys that its library saves to those of the network."""
    runner: type[Model] = Model
    configure: Callable[[PreprocessConfig], PreprocessConfig] | None = None
    """For a network that preprocesses for itself: takes the user's keys, and gives what is left."""

    @property
    def task(self) -> str | None:
        """What a transformers model says that it was trained for, however it came to us."""
        configs = (getattr(layer, "config", None) for layer in self.network.modules())
        stated = (getattr(config, "problem_type", None) for config in configs)
        return None if self.is_trained_here else _TASKS.get(next(filter(None, stated), ""))
