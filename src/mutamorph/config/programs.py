"""Settings of relation discovery."""

from mutamorph.config.base import Section


class ProgramConfig(Section):
    pass
