"""What a builder is told, and what it returns."""

from dataclasses import dataclass, field

from pydantic import BaseModel
from torch import nn

from mutamorph.core.dataset import Column
from mutamorph.models.settings import PreprocessConfig


class Blueprint(BaseModel):
    """What the data decides about a network. It is saved with the weights that we train."""

    outputs: int
    classes: list[str] | None = None
    shape: tuple[int, ...] = ()
    """Of one image after preprocessing."""
    columns: tuple[Column, ...] = ()


@dataclass
class Built:
    network: nn.Module
    classes: list[str] | None = None
    preprocess: PreprocessConfig = field(default_factory=PreprocessConfig)
