"""Settings of prioritisation."""

from mutamorph.config.base import Section


class RankingConfig(Section):
    pass
