"""A trace together with what it is checked against."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.usercode import load_object
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.replay import Relations
from mutamorph.stages.traces.rules import Rule, parse_rules, read_rules
from mutamorph.stages.traces.settings import SOURCE_RUN, Recording, SimulationConfig
from mutamorph.stages.traces.simulate import run_files
from mutamorph.stages.traces.tabular import read_table_ports
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.trace import Trace, pair, read_ports


class Run(NamedTuple):
    followup: str
    """Empty for the source run. Otherwise the trace pairs the source with this follow-up."""
    trace: Trace
    rules: list[Rule]
    relations: Relations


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
        key = f"followups.{followup}.rules" if followup else "rules"
        parsed = parse_rules(rules or _equal_outputs(trace), trace.ports, key)
    return Run(followup, trace, parsed, relations or {})


def load_runs(config: SimulationConfig, simulated: Path) -> Iterator[Run]:
    """The source run, then its pairing with each follow-up. Simulated ones lie in `simulated`."""

    def ports(run: str, recording: Recording) -> dict[str, Port]:
        if table := recording.table:
            return read_table_ports(table.file, table.time, table.columns(), config.multival)
        if config.simulator and run in config.simulated_runs():
            files = run_files(simulated / run, config.inputs, config.simulator)
            return read_ports(*files, config.multival)
        return read_ports(recording.inputs, recording.outputs, config.multival)

    end = None if config.end is None else round(config.end * SECOND)
    source = Trace(ports(SOURCE_RUN, config), end)
    if config.rules or config.relations:
        yield prepare("", source, config.rules, config.relations)
    for name, followup in config.followups.items():
        both = pair(source, ports(name, followup), round(followup.shift * SECOND))
        yield prepare(name, both, followup.rules, followup.relations)


def _equal_outputs(trace: Trace) -> list[str]:
    names = [port.partition(":")[2] for port in trace.ports if port.startswith("source.out:")]
    spelt = [name if name.isidentifier() else f'"{name}"' for name in names]
    return [f"followup.out:{name} == source.out:{name}" for name in spelt]
