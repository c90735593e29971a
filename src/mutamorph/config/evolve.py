"""Settings of the search for new test inputs."""

from mutamorph.config.base import Section


class EvolveConfig(Section):
    pass
