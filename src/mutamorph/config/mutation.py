"""Settings of mutation analysis."""

from mutamorph.config.base import Section


class MutationConfig(Section):
    pass
