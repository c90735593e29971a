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
        search = ["search"] if self.simulations[name].falsify else []
        return [Part(tables_of(name, "violations", "intervals", "rules", "work/signals", *search))]

    def checked(self, name: str, limits: CheckConfig) -> list[Part]:
        return self.parts(name)

    def runs(self, name: str) -> list[str]:
        simulation = self.simulations[name]
        search = ["search"] if simulation.falsify else []
        return files_of(name, *(f"work/runs/{run}" for run in simulation.simulated_runs()), *search)

    def run_settings(self, name: str, run: str) -> dict[str, Any]:
        """Only what the simulator is given, so that a new rule runs it no second time."""
        simulation = self.simulations[name]
        followup = simulation.followups.get(run)
        keys = "inputs", "table", "simulator", "multival", "time_unit", "time_format"
        given = {key: getattr(simulation, key) for key in keys}
        return {"given": given, "changes": followup.changes() if followup else Changes()}

    def search_settings(self, name: str) -> dict[str, Any]:
        simulation = self.simulations[name].model_copy(update={"followups": {}})
        return {"simulation": simulation, "seed": self.shared.seed}

    def check_settings(self, name: str) -> dict[str, Any]:
        return {"simulation": self.simulations[name]}

    def run_minutes(self, name: str) -> float:
        simulator = self.simulations[name].simulator
        return 10 + (simulator.timeout / 60 if simulator else 0)

    def search_minutes(self, name: str) -> float:
        """A run is taken to need a tenth of its time limit."""
        simulator, search = self.simulations[name].simulator, self.simulations[name].falsify
        assert simulator and search
        return 10 + search.budget * simulator.timeout / 600
