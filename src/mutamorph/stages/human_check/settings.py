"""Settings of the human check."""

from pydantic import PositiveInt

from mutamorph.core.settings import Settings


class HumanCheckConfig(Settings):
    sample_size: PositiveInt = 20
    """Human check: follow-ups to export for each strength and verdict of the validator."""
