"""How a relation should change a model's output."""

from typing import NamedTuple, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from mutamorph.core.settings import Settings

Watched = StrictBool | StrictInt | str


class Direction(NamedTuple):
    watched: Watched
    sign: int
    """1 if it must not fall, and -1 if it must not rise."""
    by: float


class Expectation(Settings):
    scale: float | list[float] = 1
    """Regression: the source's output is multiplied by this, or by one number an output."""
    offset: float | list[float] = 0
    """Regression: and then this is added."""
    swap: list[tuple[str | int, str | int]] = Field(default_factory=list)
    """Pairs of classes, by name or index, that trade places."""
    not_lower: Watched | None = None
    """A class whose probability must not fall. For regression an output's position, or `true`."""
    not_higher: Watched | None = None
    """The same for one that must not rise."""
    by: float = Field(default=0, ge=0)
    """How far it may move the wrong way all the same."""

    @property
    def direction(self) -> Direction | None:
        if self.not_lower is not None:
            return Direction(self.not_lower, 1, self.by)
        return None if self.not_higher is None else Direction(self.not_higher, -1, self.by)

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        is_exact = bool(self.swap) or self.scale != 1 or self.offset != 0
        if is_exact + (self.not_lower is not None) + (self.not_higher is not None) > 1:
            raise ValueError("`not_lower` or `not_higher` stands alone with `by`. Remove the rest")
        if self.by and not self.direction:
            raise ValueError("`by` is the slack of `not_lower` or `not_higher`. Add one")
        return self
