"""From what a Python call takes as `preprocess` to a model's preprocessing."""

from typing import Any

from mutamorph.config.load import parse
from mutamorph.models.settings import PreprocessConfig


def preprocessing_from(given: Any) -> PreprocessConfig:
    return parse(PreprocessConfig, given or {})
