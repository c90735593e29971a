"""The jobs of discovery: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.gate import CheckConfig
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.plan import Part, StagePlan, files_of
from mutamorph.subjects.plan import SubjectPlan


class DiscoverPlan(StagePlan):
    def __init__(self, subjects: SubjectPlan, programs: dict[str, ProgramConfig]) -> None:
        super().__init__(subjects)
        self.programs = programs

    def parts(self, name: str) -> list[Part]:
        files = files_of(name, "discovered.parquet", "laws.parquet", f"test_{name}.py")
        if self.programs[name].compare:
            return [Part(files + files_of(name, "counterexamples.parquet"))]
        return [Part(files, ("counterexamples.parquet",))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        program = self.programs[name]
        return self.parts(name) if program.compare or program.laws else []

    def discover_settings(self, name: str) -> dict[str, Any]:
        program = self.programs[name].model_copy(update={"compare": []})
        return {"program": dict(program), "seed": self.shared.seed}

    def compare_settings(self, name: str) -> dict[str, Any]:
        return {"program": dict(self.programs[name])}
