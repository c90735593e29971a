"""The limits of the `check` target."""

from pydantic import Field

from mutamorph.config.base import Section


class CheckConfig(Section):
    max_failure_rate: float | None = Field(default=None, ge=0, le=1)
    """No relation may fail on a larger share of the sources."""
    min_mutation_score: float | None = Field(default=None, ge=0, le=1)
    """The test set must reach this mutation score."""
