"""Checks everything that the config says of one simulation, and writes its tables."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.core.usercode import load_object
from mutamorph.stages.traces.check import check_rule
from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.replay import Relations, replay
from mutamorph.stages.traces.rules import parse_rules, read_rules
from mutamorph.stages.traces.settings import SOURCE_RUN, Checks, Recording, SimulationConfig
from mutamorph.stages.traces.signals import broken_spans, outline
from mutamorph.stages.traces.simulate import run_files
from mutamorph.stages.traces.tabular import read_table_ports
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.trace import Trace, pair, read_ports
from mutamorph.stages.traces.views import Cursor
from mutamorph.tables import table_writer, write_table

_NAMES = [(name, pa.string()) for name in ("relation", "followup")]
_DETAILS = [(name, pa.large_string()) for name in ("values", "message")]
_VIOLATIONS = pa.schema([_NAMES[0], ("time", pa.float64()), _NAMES[1], *_DETAILS])
_SPAN = [("start", pa.float64()), ("end", pa.float64()), ("steps", pa.int64())]
_INTERVALS = pa.schema([*_NAMES, *_SPAN, *_DETAILS])
_COUNTS = [
    (name, pa.int64()) for name in ("steps", "fired", "violations", "intervals", "undecided")
]
_WORDS = [(name, pa.string()) for name in ("doubts", "origin", "comment")]
_RULES = pa.schema([*_NAMES, ("verdict", pa.string()), *_COUNTS, *_WORDS])
_FIRST_INTERVALS = 10
_MOST_OUTLINES = 32


def check_simulation(config: SimulationConfig, folder: StrPath) -> None:
    """Writes violations, intervals, rules and work/signals. Simulated runs lie in work/runs/."""
    folder = Path(folder)
    rules: list[dict[str, Any]] = []
    signals: list[pa.Table] = []
    notes: dict[str, Any] = {"runs": {}, "intervals": []}
    with ExitStack() as stack:
        add_violations = stack.enter_context(
            table_writer(folder / "violations.parquet", _VIOLATIONS)
        )
        add_intervals = stack.enter_context(table_writer(folder / "intervals.parquet", _INTERVALS))
        for followup, trace, checks in _traces(config, folder / "work" / "runs"):
            marks: list[dict[str, Any]] = []
            read: list[str] = []
            for outcome in _outcomes(trace, checks, followup, config.multival):
                outcome = outcome.strictly() if config.strict else outcome
                outcome.warn(f"against {followup}: " if followup else "")
                names = {"relation": outcome.relation, "followup": followup}
                for rows in outcome.violation_rows():
                    add_violations(_labelled(rows, names, _VIOLATIONS))
                intervals = 0
                for rows in outcome.interval_rows():
                    rows = _labelled(rows, names, _INTERVALS)
                    add_intervals(rows)
                    if not intervals:
                        notes["intervals"] += rows[:_FIRST_INTERVALS].to_pylist()
                    intervals += len(rows)
                rules.append({**names, **_rule_row(outcome), "intervals": intervals})
                read += outcome.ports
                if outcome.violations:
                    marks.append({"ports": outcome.ports, "spans": broken_spans(outcome)})
            # Ports of broken rules come first, because a chart has room for few.
            ranked = dict.fromkeys(chain(*(mark["ports"] for mark in marks), read))
            for port in list(ranked)[:_MOST_OUTLINES]:
                rows = outline(port, trace)
                signals.append(rows.append_column("followup", pa.repeat(followup, len(rows))))
            notes["runs"][followup] = {"end": trace.end / SECOND, "marks": marks}
        write_table(folder / "rules.parquet", pa.Table.from_pylist(rules, _RULES))
        write_table(folder / "work" / "signals.parquet", pa.concat_tables(signals), notes)


def _traces(config: SimulationConfig, runs: Path) -> Iterator[tuple[str, Trace, Checks]]:
    """The source run under the name "", then its pairing with each follow-up."""

    def ports(run: str, recording: Recording) -> dict[str, Port]:
        if table := recording.table:
            return read_table_ports(table.file, table.time, table.columns(), config.multival)
        if config.simulator and run in config.simulated_runs():
            files = run_files(runs / run, config.inputs, config.simulator)
            return read_ports(*files, config.multival)
        return read_ports(recording.inputs, recording.outputs, config.multival)

    end = None if config.end is None else round(config.end * SECOND)
    source = Trace(ports(SOURCE_RUN, config), end)
    if config.rules or config.relations:
        yield "", source, config
    for name, followup in config.followups.items():
        yield name, pair(source, ports(name, followup), round(followup.shift * SECOND)), followup


def _outcomes(trace: Trace, checks: Checks, followup: str, multival: bool) -> Iterator[Outcome]:
    if isinstance(checks.rules, str):
        rules = read_rules(checks.rules, trace.ports)
    elif checks.rules or not checks.relations:
        key = f"followups.{followup}.rules" if followup else "rules"
        rules = parse_rules(checks.rules or _equal_outputs(trace), trace.ports, key)
    else:
        rules = []
    if checks.relations:
        prefixes = ("source.", "followup.") if followup else ("in:", "out:")
        yield from replay(Cursor(trace, multival, prefixes), _load_relations(checks.relations))
    for rule in rules:
        yield check_rule(rule, trace)


def _equal_outputs(trace: Trace) -> list[str]:
    names = [port.partition(":")[2] for port in trace.ports if port.startswith("source.out:")]
    spelt = [name if name.isidentifier() else f'"{name}"' for name in names]
    return [f"followup.out:{name} == source.out:{name}" for name in spelt]


def _load_relations(file: str) -> Relations:
    relations = load_object(f"{file}:MM_RELATIONS")
    if not isinstance(relations, Mapping) or not relations:
        raise MutamorphError(f"{file}: MM_RELATIONS must map at least one name to a function.")
    return relations


def _labelled(rows: pa.Table, names: dict[str, str], schema: pa.Schema) -> pa.Table:
    for column, name in names.items():
        rows = rows.append_column(column, pa.repeat(name, len(rows)))
    return rows.select(schema.names)


def _rule_row(outcome: Outcome) -> dict[str, Any]:
    fields = "verdict", "fired", "violations", "undecided", "origin", "comment"
    row = {name: getattr(outcome, name) for name in fields}
    return {**row, "steps": len(outcome.times), "doubts": "; ".join(outcome.doubts())}
