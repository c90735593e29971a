"""A trace together with what it is checked against."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.usercode import load_object
from mutamorph.stages.traces.checking import check_rule
from mutamorph.stages.traces.inputs import Origin
from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.replay import Relations, replay
from mutamorph.stages.traces.result import SEARCH
from mutamorph.stages.traces.rules import Rule, parse_rules, read_rules
from mutamorph.stages.traces.settings import SOURCE_RUN, Recording, Setup, SimulationConfig
from mutamorph.stages.traces.simulate import Simulator
from mutamorph.stages.traces.tabular import TimeColumn, read_run_table
from mutamorph.stages.traces.times import SECOND, unit_named
from mutamorph.stages.traces.trace import Trace, pair, read_ports
from mutamorph.stages.traces.views import Cursor


class Run(NamedTuple):
    followup: str
    """Empty for the source run. Otherwise SEARCH, or the follow-up that the trace pairs it with."""
    trace: Trace
    rules: list[Rule]
    relations: Relations

    def outcomes(self, strict: bool, multival: bool) -> Iterator[Outcome]:
        sides = ("in:", "out:") if self.followup in ("", SEARCH) else ("source.", "followup.")
        replayed = (
            replay(Cursor(self.trace, multival, sides), self.relations) if self.relations else []
        )
        for outcome in chain(replayed, (check_rule(rule, self.trace) for rule in self.rules)):
            yield outcome.strictly() if strict else outcome


def prepare(
    followup: str,
    trace: Trace,
    rules: StrPath | Sequence[str] | None,
    relations: StrPath | Relations | None,
) -> Run:
    """Reads the rules and relations. A pair of runs that has neither must have equal outputs."""
    if isinstance(relations, str | PathLike):
        file, relations = relations, load_object(f"{relations}:MM_RELATIONS")
        if not isinstance(relations, Mapping) or not relations:
            raise MutamorphError(f"{file}: MM_RELATIONS must map at least one name to a function.")
    parsed = []
    if isinstance(rules, str | PathLike):
        parsed = read_rules(rules, trace.ports)
    elif rules or not relations:
        key = f"followups.{followup}.rules" if followup not in ("", SEARCH) else "rules"
        parsed = parse_rules(rules or _equal_outputs(trace), trace.ports, key)
    return Run(followup, trace, parsed, relations or {})


def load_runs(config: SimulationConfig, folder: Path) -> Iterator[Run]:
    """The source run, its pairing with each follow-up, and the search's run, from their files."""
    simulated = config.simulated_runs()
    simulator = load_simulator(config) if simulated else None

    def ports(run: str, recording: Recording) -> dict[str, Port]:
        if simulator and run in simulated:
            return simulator.read(folder / "work" / "runs" / run)
        time = time_column(recording, config)
        if table := recording.table:
            return read_run_table(table.file, time, table.columns(), config.multival).ports
        return read_ports(recording.inputs, recording.outputs, config.multival, time.unit)

    if config.has_source():
        source = as_trace(
            ports(SOURCE_RUN, config), config.end, config.holds, bool(config.simulator)
        )
        if config.rules or config.relations:
            yield prepare("", source, config.rules, config.relations)
    for name, run in config.followups.items():
        both = pair(source, ports(name, run), run.shift, run.align, run.interpolate)
        yield prepare(name, both, run.rules, run.relations)
    if config.falsify:
        found = read_run_table(folder / "search" / "trace.csv", multival=config.multival).ports
        yield searched_run(config, found)


def searched_run(config: SimulationConfig, ports: Mapping[str, Port]) -> Run:
    return prepare(
        SEARCH, as_trace(ports, config.end, config.holds, True), config.rules, config.relations
    )


def as_trace(
    ports: Mapping[str, Port], end: float | None, holds: Sequence[str], is_simulated: bool
) -> Trace:
    """A simulator is fed its inputs' last values, so those never fall silent."""
    fed = [name for name in ports if name.startswith("in:") and is_simulated]
    return Trace(ports, None if end is None else round(end * SECOND), [*holds, *fed])


def load_simulator(config: Setup) -> Simulator:
    assert config.simulator
    time = time_column(config)
    inputs: dict[str, Origin] = {port: Path(file) for port, file in config.inputs.items()}
    if table := config.table:
        ports, time = read_run_table(table.file, time, table.columns(), config.multival)
        inputs = {name[3:]: port for name, port in ports.items() if name.startswith("in:")}
    return Simulator(config.simulator, inputs, time, config.multival)


def time_column(*recordings: Recording) -> TimeColumn:
    """Of the first recording. What it leaves open, the others settle."""
    styles = [style for each in recordings for style in (each.table, each) if style]
    unit = next((unit_named(style.time_unit) for style in styles if style.time_unit), None)
    written = next((style.time_format for style in styles if style.time_format), None)
    return TimeColumn(recordings[0].table.time if recordings[0].table else "time", unit, written)


def _equal_outputs(trace: Trace) -> list[str]:
    names = [port.partition(":")[2] for port in trace.ports if port.startswith("source.out:")]
    spelt = [name if name.isidentifier() else f'"{name}"' for name in names]
    return [f"followup.out:{name} == source.out:{name}" for name in spelt]
