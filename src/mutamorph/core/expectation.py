"""How a relation should change a model's output."""

from pydantic import Field

from mutamorph.core.settings import Settings


class Expectation(Settings):
    scale: float | list[float] = 1
    """Regression: the source's output is multiplied by this, or by one number an output."""
    offset: float | list[float] = 0
    """Regression: and then this is added."""
    swap: list[tuple[str | int, str | int]] = Field(default_factory=list)
    """Pairs of classes, by name or index, that trade places."""
