"""Settings of trace checking."""

from mutamorph.config.base import Section


class SimulationConfig(Section):
    pass
