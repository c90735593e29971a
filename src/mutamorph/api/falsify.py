"""`mutamorph.falsify`: which input makes my simulation break a rule?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mutamorph.api.check_traces import CheckedTraces, as_list, rules_from, time_column_from
from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.usercode import InMemory
from mutamorph.stages.traces import falsify as step
from mutamorph.stages.traces.inputs import as_frame
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.replay import Relations
from mutamorph.stages.traces.result import SEARCH
from mutamorph.stages.traces.runs import Run, as_trace, prepare
from mutamorph.stages.traces.simulate import Simulator
from mutamorph.stages.traces.simulator_settings import FalsifyConfig, SimulatorConfig


class Falsification(CheckedTraces):
    """The simplest violating run, or else the closest. `check()` fails if a rule broke."""

    def __init__(self, found: step.Found, strict: bool) -> None:
        super().__init__(replace(check_runs([found.run], strict), search=found.table))
        self._search = found

    @property
    def broken(self) -> str | None:
        """The rule that the search broke, if any."""
        return self._search.table.notes["broken"]

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self._search.simulator.config.parameters)

    @property
    def inputs(self) -> pd.DataFrame | None:
        """As the simulator got them, so that `simulator(inputs, **parameters)` replays the run."""
        ports = {n: port for n, port in self._search.run.trace.ports.items() if n.startswith("in:")}
        return as_frame(ports, self._search.simulator.time) if ports else None

    @property
    def trace(self) -> pd.DataFrame:
        """The run's inputs and outputs, as `check_traces` takes them."""
        return self._search.trace_frame().infer_objects()

    @property
    def runs(self) -> pd.DataFrame:
        """One row for each run of the simulator, with its least margin."""
        return self._search.table.frame

    def save(self, folder: StrPath) -> None:
        """Writes the run's inputs, `parameters.json` and `trace.csv` to a new or empty folder."""
        if any(Path(folder).glob("*")):
            raise MutamorphError(f"{folder} is not empty. Name a new folder.")
        self._search.save(Path(folder))


def falsify(
    simulator: Callable[..., Any] | Sequence[str] | str,
    rules: Sequence[str] | StrPath | None = None,
    *,
    parameters: Mapping[str, Sequence[float]] = {},
    inputs: Mapping[str, Sequence[float]] = {},
    duration: float | None = None,
    pieces: int = 4,
    budget: int = 300,
    relations: Relations | StrPath | None = None,
    outputs: Sequence[str] | Mapping[str, str] = (),
    time_unit: str | None = None,
    holds: Sequence[str] = (),
    timeout: float = 600,
    strict: bool = False,
    seed: int = 0,
) -> Falsification:
    """Searches the ranges, each `(low, high)` or `(low, high, step)`, for a run that breaks a rule.

    The simulator is a command, or a function of a DataFrame of inputs (if there are any) and of
    the parameters by name, which returns a table of outputs. The other arguments are the keys of
    `falsify` and `simulator` in the config.
    """
    ranges = {"parameters": parameters, "inputs": inputs, "duration": duration}
    search = parse(FalsifyConfig, ranges | {"pieces": pieces, "budget": budget})
    runs = {"function": InMemory.of(simulator)} if callable(simulator) else {"command": simulator}
    config = parse(SimulatorConfig, {**runs, "outputs": outputs, "timeout": timeout})
    try:
        config.check_ports(list(inputs), list(parameters), False)
    except ValueError as error:
        raise MutamorphError(f"simulator: {error}.") from None

    def as_run(ports: dict[str, Port]) -> Run:
        trace = as_trace(ports, None, as_list(holds), True)
        return prepare(SEARCH, trace, rules_from(rules), relations)

    base = Simulator(config, time=time_column_from("time", time_unit))
    return Falsification(step.falsify(base, search, as_run, strict, seed), strict)
