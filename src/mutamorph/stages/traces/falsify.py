"""Drives a simulator towards a run that breaks a rule, and saves that run so that it replays."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import write_json
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.stages.traces.inputs import file_names
from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.ports import Port, read_port
from mutamorph.stages.traces.runs import Run
from mutamorph.stages.traces.search import Point, Scores, Search, Variable
from mutamorph.stages.traces.settings import SimulationConfig
from mutamorph.stages.traces.simulate import Simulator
from mutamorph.stages.traces.simulator_settings import FalsifyConfig
from mutamorph.stages.traces.times import SECOND, in_unit, unit_named
from mutamorph.tables import ResultTable


@dataclass(frozen=True)
class Found:
    """The simplest violating run, or else the one that came closest."""

    simulator: Simulator
    """With the inputs and parameters of that run."""
    run: Run
    table: ResultTable
    """A row for each run of the search."""

    def trace_frame(self) -> pd.DataFrame:
        """Every port, with times in seconds. A cell without a record is None."""
        trace, columns = self.run.trace, {}
        for name, port in trace.ports.items():
            columns[name] = np.full(len(trace.steps), None)
            columns[name][trace.steps.searchsorted(port.times)] = port.plain(
                np.arange(len(port.times))
            )
        return pd.DataFrame({"time": in_unit(trace.steps, None), **columns})

    def save(self, folder: Path) -> None:
        self.simulator.write_inputs(folder)
        write_json(folder / "parameters.json", self.simulator.config.parameters)
        cells = (
            self.trace_frame().astype(object).map(lambda cell: "" if cell is None else str(cell))
        )
        cells.to_csv(folder / "trace.csv", index=False)

    def replay_config(self, config: SimulationConfig, name: str, folder: Path) -> str:
        """A config that simulates and checks the saved run alone."""
        kept = {"rules", "relations", "multival", "end", "strict", "holds"}
        replay = config.model_dump(mode="json", include=kept, exclude_defaults=True)
        files = file_names(self.simulator.inputs)
        replay["inputs"] = {port: str(folder / "inputs" / file) for port, file in files.items()}
        if config.table and self.simulator.config.reads_table():
            del replay["inputs"]
            replay["table"] = {"file": str(folder / "inputs.csv"), "time": self.simulator.time.name}
        for unit in ("ns", "us", "ms", "min", "h"):
            if unit_named(unit) == self.simulator.time.unit:
                replay["time_unit"] = unit
        replay["simulator"] = self.simulator.config.model_dump(mode="json", exclude_defaults=True)
        return yaml.safe_dump({"simulations": {f"{name}-replay": replay}}, allow_unicode=True)


def falsify(
    simulator: Simulator,
    config: FalsifyConfig,
    as_run: Callable[[dict[str, Port]], Run],
    strict: bool = False,
    seed: int = 0,
    log: Path | None = None,
) -> Found:
    """`as_run` joins the ports of a run with the rules. A command prints to `log`."""
    variables = list(_variables(config, simulator.config.parameters))
    rows: dict[Point, dict[str, Any]] = {}

    def measure(point: Point, phase: str) -> tuple[Scores, Run]:
        try:
            run = as_run(_simulate(_at(simulator, config, variables, point), log))
            outcomes = list(run.outcomes(strict, simulator.multival))
        except MutamorphError as error:
            raise MutamorphError(f"With {_describe(variables, point)}: {error}") from error
        scores = list(map(_score, outcomes))
        rows[point] = {
            "run": len(rows) + 1,
            "phase": phase,
            "relation": outcomes[scores.index(min(scores))].relation,
            "margin": min(scores)[0],
            "silent": any(outcome.silent for outcome in outcomes),
            **{variable.name: value for variable, value in zip(variables, point, strict=True)},
        }
        bar.update()
        return scores, run

    random = np.random.default_rng(derive_seed(seed, "falsify"))
    with progress(None, "Searching", total=config.budget, unit="run") as bar, _quietly():
        point, run = Search(variables, measure, config.budget, random).run()
    chosen = rows[point]
    notes = {
        "runs": len(rows),
        "chosen": chosen["run"],
        "values": _describe(variables, point),
        "broken": chosen["relation"] if chosen["margin"] < 0 else None,
        "silent": [_describe(variables, tried) for tried, row in rows.items() if row["silent"]][:1],
    }
    table = ResultTable.of(pd.DataFrame(list(rows.values())), notes)
    return Found(_at(simulator, config, variables, point), run, table)


def _variables(config: FalsifyConfig, usual: dict[str, Any]) -> Iterator[Variable]:
    ranges = [
        (f"param:{name}", span, usual.get(name, 0)) for name, span in config.parameters.items()
    ]
    ranges += [(f"in:{name}", span, 0) for name, span in config.inputs.items()]
    for group, (low, high, *step), value in ranges:
        variable = Variable(group, group, low, high, step[0] if step else None, 0)
        variable = variable._replace(usual=variable.nearest(value))
        if group.startswith("param:"):
            yield variable
        else:
            yield from (variable._replace(name=f"{group}[{i}]") for i in range(config.pieces))


def _by_group(variables: list[Variable], point: Point) -> Iterator[tuple[str, str, list[float]]]:
    for group, pieces in groupby(zip(variables, point, strict=True), lambda pair: pair[0].group):
        side, _, name = group.partition(":")
        yield side, name, [value for _, value in pieces]


def _describe(variables: list[Variable], point: Point) -> str:
    parts = []
    for _, name, values in _by_group(variables, point):
        shown = values[:1] if len(set(values)) == 1 else values
        parts.append(f"{name} = {', '.join(f'{value:.15g}' for value in shown)}")
    return "; ".join(parts)


def _at(
    base: Simulator, config: FalsifyConfig, variables: list[Variable], point: Point
) -> Simulator:
    """An input has a record where it changes, and one at its end."""
    inputs, parameters = dict(base.inputs), dict(base.config.parameters)
    for side, name, values in _by_group(variables, point):
        if side == "param":
            low, _, *step = config.parameters[name]
            is_whole = step and not (step[0] % 1 or low % 1)
            parameters[name] = int(values[0]) if is_whole else values[0]
        else:
            times = np.linspace(0, (config.duration or 0) * SECOND, len(values) + 1).round()
            kept = np.array([True, *(np.diff(values) != 0), True])
            inputs[name] = Port(times[kept].astype(np.int64), np.array([*values, values[-1]])[kept])
    return replace(
        base, inputs=inputs, config=base.config.model_copy(update={"parameters": parameters})
    )


def _simulate(simulator: Simulator, log: Path | None) -> dict[str, Port]:
    """A function needs no files."""
    if simulator.config.function:
        multival, unit = simulator.multival, simulator.time.unit
        inputs = {
            f"in:{name}": read_port(port, multival, unit).latest()
            if isinstance(port, Path)
            else port
            for name, port in simulator.inputs.items()
        }
        return inputs | simulator.outputs_in(simulator.call(inputs))
    with TemporaryDirectory() as scratch:
        simulator.run(Path(scratch, "run"), log or Path(scratch, "log"))
        return simulator.read(Path(scratch, "run"))


def _score(outcome: Outcome) -> tuple[float, float]:
    least = outcome.least[0]
    if least is None or (outcome.violations and least >= 0):
        return (-np.inf if outcome.violations else np.inf), 0
    assert outcome.margins is not None
    finite = outcome.margins[np.isfinite(outcome.margins)]
    return least, float(finite.mean()) if len(finite) else 0


@contextmanager
def _quietly() -> Iterator[None]:
    """Every run would repeat the readers' warnings. The check of the chosen one gives them once."""
    stage = logging.getLogger(__package__)
    level = stage.level
    stage.setLevel(logging.ERROR)
    try:
        yield
    finally:
        stage.setLevel(level)
