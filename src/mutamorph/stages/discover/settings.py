"""Settings of relation discovery."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from mutamorph.core.settings import CodeRef, Settings

MOST_ELEMENTS = 256
NAMED_TYPES = TWO_SOURCES, WITH_INPUTS, ALGEBRAIC, ARRAYS = (
    *("two_sources", "with_inputs", "algebraic", "arrays"),
)
AUTOMR_TYPES = (
    *("2_1_1_1_1", "2_1_1_1_2", "2_1_1_1_3", "3_1_1_1_1", "3_1_1_1_2", "2_2_1_1_1", "2_3_1_1_1"),
    *("2_1_2_1_1", "2_1_3_1_1", "2_2_2_1_1", "2_2_3_1_1", "2_3_2_1_1", "2_3_3_1_1"),
)
DEFAULT_TYPES = (*AUTOMR_TYPES, "2_1_1_2_1", "2_1_1_2_2", "2_1_1_3_1", *NAMED_TYPES)
_SEARCHABLE = re.compile(r"2_1_[123]_[123]_[123]|2_[23]_[123]_1_[123]|3_1_[123]_1_[123]")
Length = Annotated[int, Field(ge=1)]


def _relation_type(written: Any) -> str:
    # YAML reads an unquoted 2_1_1_1_1 as the integer 21111.
    name = "_".join(str(written)) if isinstance(written, int) else str(written)
    if name not in NAMED_TYPES and not _SEARCHABLE.fullmatch(name):
        raise ValueError(
            f"'{name}' is not a relation type. Write {', '.join(NAMED_TYPES)}, or runs (2 or 3), "
            "input mode, output mode, input degree and output degree (each 1 to 3), as in "
            "2_1_1_1_1. Three runs need input mode 1, and an input degree above 1 needs two runs "
            "and input mode 1"
        )
    return name


class SwarmConfig(Settings):
    particles: int = Field(default=30, ge=2, le=10_000)
    """Particles in one swarm."""
    iterations: int = Field(default=350, ge=1, le=100_000)
    """Moves of each swarm."""
    runs: int = Field(default=3, ge=1, le=10_000)
    """Swarms for each type. Each yields one candidate."""


class ProgramConfig(Settings):
    function: CodeRef
    """The function, as `FILE.py:NAME` or `module:NAME`. It returns one number or several."""
    domain: list[tuple[float, float]] = Field(min_length=1, max_length=MOST_ELEMENTS)
    """The lowest and highest value of each input element, such as `[[-10, 10], [0, 1]]`."""
    integers: list[int] = Field(default_factory=list)
    """The positions in `domain`, from 0, of the elements that are integers."""
    arguments: list[Length | tuple[Length, Length]] | None = None
    """Elements in each argument: `[2, 2]` for two vectors, `[[3, 3]]` for a matrix. A single range
    in `domain` then holds for them all. By default, one each or all in one."""
    types: list[Annotated[str, BeforeValidator(_relation_type)]] = Field(
        default=list(DEFAULT_TYPES), min_length=1
    )
    """The kinds of relation to look for: `NOI_MIR_MOR_DIR_DOR` codes, `two_sources`,
    `with_inputs`, `algebraic` and `arrays`."""
    search: Literal["solve", "swarm"] = "solve"
    """`solve` scans follow-ups and solves for the output relation; `swarm` is AutoMR's search."""
    swarm: SwarmConfig = Field(default_factory=SwarmConfig)
    stay_inside: bool = False
    """Never call the function outside `domain`."""
    max_error: float = Field(default=1e-5, ge=0, le=1e-2)
    """The largest relative error that counts as the program's own, such as a truncated series'."""
    points: int = Field(default=100_000, ge=100, le=10_000_000)
    """Fresh points on which each relation is tested, besides integers, halves and edges."""
    timeout: float = Field(default=10, gt=0)
    """Seconds after which one call of the function is stopped."""
    compare: list[CodeRef] = Field(default_factory=list)
    """Other implementations to check against the outputs and the relations."""
    laws: list[Annotated[str, Field(min_length=1, max_length=1000)]] = Field(default_factory=list)
    """Your own laws, such as `f(-x) = -f(x)`. The gate fails if one is broken."""

    @property
    def shapes(self) -> list[list[int]]:
        """Of the arguments, if they are given. That of a single number is empty."""
        return [
            list(item) if isinstance(item, tuple) else [item] * (item > 1)
            for item in self.arguments or []
        ]

    @model_validator(mode="before")
    @classmethod
    def _one_range_serves_every_element(cls, written: Any) -> Any:
        try:
            (only,), arguments = written["domain"], written["arguments"]
            count = sum(item if isinstance(item, int) else math.prod(item) for item in arguments)
            return written | {"domain": [only] * min(max(count, 1), MOST_ELEMENTS + 1)}
        except (KeyError, TypeError, ValueError):
            return written

    @field_validator("domain", mode="before")
    @classmethod
    def _is_a_list_of_ranges(cls, written: Any) -> Any:
        if not isinstance(written, list | tuple) or not all(
            isinstance(pair, list | tuple) and len(pair) == 2 for pair in written
        ):
            raise ValueError("write one [low, high] for each input element, as in [[-10, 10]]")
        return written

    @field_validator("domain")
    @classmethod
    def _ranges_have_room(cls, domain: list[tuple[float, float]]) -> list[tuple[float, float]]:
        for low, high in domain:
            if low >= high:
                raise ValueError(f"[{low:g}, {high:g}] is empty. Write the lower bound first")
            if not 1e-30 <= max(-low, high) <= 1e30:
                raise ValueError(f"[{low:g}, {high:g}] is outside sizes 1e-30 to 1e30. Rescale it")
        return domain

    @field_validator("compare", "types", "laws", mode="before")
    @classmethod
    def _one_is_a_list(cls, written: Any) -> Any:
        return [written] if isinstance(written, str | int) else written

    @model_validator(mode="after")
    def _fits_the_domain(self) -> Self:
        count = len(self.domain)
        for position in self.integers:
            if not 0 <= position < count:
                raise ValueError(f"`integers` names {position}. Use positions 0 to {count - 1}")
            if any(bound != round(bound) for bound in self.domain[position]):
                raise ValueError(f"element {position} is an integer. Give it whole bounds")
        if self.arguments and sum(map(math.prod, self.shapes)) != count:
            raise ValueError(f"`arguments` must add up to {count}, the length of `domain`")
        return self
