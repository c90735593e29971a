"""The jobs of discovery: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.gate import CheckConfig
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.plan import Part, StagePlan, files_of
from mutamorph.subjects.plan import SubjectPlan

_CALLING = ("function", "domain", "integers", "arguments", "timeout")


class DiscoverPlan(StagePlan):
    def __init__(self, subjects: SubjectPlan, programs: dict[str, ProgramConfig]) -> None:
        super().__init__(subjects)
        self.programs = programs

    def parts(self, name: str) -> list[Part]:
        compared = ["counterexamples.parquet"] if self.programs[name].compare else []
        return [Part(files_of(name, "discovered.parquet", f"test_{name}.py", *compared))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        return self.parts(name) if self.programs[name].compare else []

    def search_settings(self, name: str) -> dict[str, Any]:
        return self._settings(name, "types", "search", "swarm", "stay_inside", "max_error")

    def filter_settings(self, name: str) -> dict[str, Any]:
        return self._settings(name, "points")

    def compare_settings(self, name: str) -> dict[str, Any]:
        return self._settings(name, "compare")

    def _settings(self, name: str, *keys: str) -> dict[str, Any]:
        """What it takes to call the program, and the other keys that a job reads."""
        program = {key: getattr(self.programs[name], key) for key in _CALLING + keys}
        return {"program": program, "seed": self.shared.seed}
