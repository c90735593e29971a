"""Settings of the composite-relation study."""

from mutamorph.config.base import Section


class StudyConfig(Section):
    pass
