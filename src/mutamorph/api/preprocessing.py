"""From what a Python call takes as `preprocess` to a model's preprocessing."""

from typing import Any

from mutamorph.config.load import parse
from mutamorph.core.usercode import InMemory
from mutamorph.models.settings import PreprocessConfig


def preprocessing_from(given: Any) -> PreprocessConfig:
    """A mapping of the config's keys, or a `Compose` or any other function of one image."""
    if callable(given):
        return PreprocessConfig(function=InMemory.of(given))
    return parse(PreprocessConfig, {} if given is None else given)
