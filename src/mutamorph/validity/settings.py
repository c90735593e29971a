"""Settings of the validator."""

from typing import Literal

from pydantic import Field

from mutamorph.core.settings import Settings


class ValidityConfig(Settings):
    method: Literal["auto", "selforacle", "none"] = "auto"
    """How follow-ups that no longer show their subject are told apart."""
    epochs: int = Field(default=50, ge=1)
    """`selforacle`: passes over its training images."""
    false_alarm: float = Field(default=0.0001, gt=0, lt=1)
    """The share of clean images that the validator may reject. Raise it for a stricter one."""
