"""An outline of a trace, small enough to draw whatever its length, that loses no spike."""

from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.stages.traces.outcomes import BROKEN, Outcome, runs
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.result import MARGIN_OF
from mutamorph.stages.traces.times import to_seconds
from mutamorph.stages.traces.trace import Trace

_POINTS = 600
SIGNAL_FIELDS = [
    ("port", pa.string()),
    *((name, pa.float64()) for name in ("time", "value", "low", "high")),
    ("text", pa.large_string()),
]


def outline(name: str, trace: Trace) -> pa.Table:
    """A row for each stretch of records: its extremes, and the value that it leaves in force."""
    rows = _outline(name, trace.ports[name], trace)
    if name not in trace.silences:
        return rows
    # A row without a value breaks the line.
    starts = to_seconds(trace.silences[name][::2][:_POINTS])
    breaks = pa.Table.from_pylist([{"port": name, "time": time} for time in starts], rows.schema)
    return pa.concat_tables([rows, breaks]).sort_by("time")


def margin_outline(outcome: Outcome) -> pa.Table:
    assert outcome.margins is not None
    return _outline(
        MARGIN_OF + outcome.relation, Port(outcome.times, outcome.margins), outcome.trace
    )


def _outline(name: str, port: Port, trace: Trace) -> pa.Table:
    starts = _stretches(port.times, trace)
    numbers, texts = port.cells(np.append(starts[1:], len(port.times)) - 1)
    columns: list[Any] = [pa.repeat(name, len(starts)), to_seconds(port.times[starts]), numbers]
    lows = np.fmin.reduceat(port.numbers, starts)
    columns += [
        lows,
        lows if name.startswith(MARGIN_OF) else np.fmax.reduceat(port.numbers, starts),
    ]
    columns.append(pa.nulls(len(starts), pa.large_string()) if texts is None else texts)
    return pa.table(columns, schema=pa.schema(SIGNAL_FIELDS))


def broken_spans(outcome: Outcome) -> list[list[float]]:
    """Start and end in seconds of the violations, joined where they are too close to tell apart."""
    starts = _stretches(outcome.times, outcome.trace)
    firsts, stops = runs(np.maximum.reduceat(outcome.status, starts) >= BROKEN)
    edges = to_seconds(np.append(outcome.times[starts], outcome.trace.end))
    return np.column_stack([edges[firsts], edges[stops]]).tolist()


def _stretches(times: np.ndarray, trace: Trace) -> np.ndarray:
    if len(times) <= _POINTS:
        return np.arange(len(times))
    grid = np.linspace(trace.steps[0], trace.end, _POINTS, dtype=np.int64)
    return np.unique(np.append(0, times.searchsorted(grid).clip(max=len(times) - 1)))
