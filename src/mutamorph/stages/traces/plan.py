"""The jobs of a simulation: what each reads, and what it costs."""

from typing import Any

from mutamorph.core.gate import CheckConfig
from mutamorph.stages.plan import Part, StagePlan, files_of, tables_of
from mutamorph.stages.traces.settings import Changes, SimulationConfig
from mutamorph.subjects.plan import SubjectPlan


class TracesPlan(StagePlan):
    def __init__(self, subjects: SubjectPlan, simulations: dict[str, SimulationConfig]) -> None:
        super().__init__(subjects)
        self.simulations = simulations

    def parts(self, name: str) -> list[Part]:
        return [Part(tables_of(name, "violations", "intervals", "rules", "work/signals"))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        return self.parts(name)

    def runs(self, name: str) -> list[str]:
        return files_of(name, *(f"work/runs/{r}" for r in self.simulations[name].simulated_runs()))

    def run_settings(self, name: str, run: str) -> dict[str, Any]:
        simulation = self.simulations[name]
        followup = simulation.followups.get(run)
        changes = followup.changes() if followup else Changes()
        return {"inputs": simulation.inputs, "simulator": simulation.simulator, "changes": changes}

    def check_settings(self, name: str) -> dict[str, Any]:
        return {"simulation": self.simulations[name]}

    def run_minutes(self, name: str) -> float:
        simulator = self.simulations[name].simulator
        return 10 + (simulator.timeout / 60 if simulator else 0)
