"""Ports on one time line. A step is a time at which any port has a record."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.ports import Port, blocks, read_port, union
from mutamorph.stages.traces.silences import FOREVER, find_silences
from mutamorph.stages.traces.times import SECOND, show_time
from mutamorph.stages.traces.values import join_cells, spell_values


class Trace:
    """`ports` are named as in rules (`in:heat`), and have at most one record at a time.

    Those in `holds`, with or without their side, only log changes and so never fall silent.
    """

    def __init__(
        self, ports: Mapping[str, Port], end: int | None = None, holds: Collection[str] = ()
    ) -> None:
        if not ports:
            raise MutamorphError("The simulation has no ports. Name its inputs and outputs.")
        self.ports, self.holds = dict(ports), holds
        self.steps = union([port.times for port in self.ports.values()])
        self.end = int(self.steps[-1]) if end is None else end
        if self.end < self.steps[-1]:
            raise MutamorphError(
                f"`end` is {show_time(self.end)}, but there is a record at "
                f"{show_time(self.steps[-1])}. Raise `end`, or leave it out."
            )
        known = {spelt for name in ports for spelt in _spellings(name)}
        for name in sorted(set(holds) - known):
            raise MutamorphError(f"holds: there is no port '{name}'. {suggest(name, ports)}")
        self.holding = {name for name in ports if not _spellings(name).isdisjoint(holds)}
        self.silences = find_silences(self.ports, self.steps, self.holding)

    @cached_property
    def resolution(self) -> int:
        """The longest span that divides every gap between steps; 0 if there is no gap."""
        found = int(np.gcd.reduce(np.diff(self.steps[:64]), initial=0))
        for block in blocks(len(self.steps) - 1):
            gaps = np.diff(self.steps[block.start : block.stop + 1])
            found = int(np.gcd.reduce(gaps[gaps // found * found != gaps], initial=found))
        return found

    def is_silent(self, name: str, times: np.ndarray) -> np.ndarray:
        return self.silences[name].searchsorted(times, "right") % 2 == 1

    def first_silence(self, names: Iterable[str]) -> int:
        return min((self.silences[n][0] for n in names if n in self.silences), default=FOREVER)

    def describe(self, names: Iterable[str], times: np.ndarray) -> pa.Array:
        """`in:a = 1, out:b = 0` for each of some ascending times."""
        parts: list[pa.Array | str] = []
        for name in names:
            records = self.ports[name].record_at(times)
            spelt = spell_values(*self.ports[name].cells(records))
            missing = records < 0
            if name in self.silences:
                missing |= self.is_silent(name, times)
            spelt = pc.if_else(missing, "None", spelt) if missing.any() else spelt
            parts += [f"{', ' if parts else ''}{name} = ", spelt]
        return join_cells(*parts)


def read_ports(
    inputs: Mapping[str, StrPath],
    outputs: Mapping[str, StrPath],
    multival: bool = False,
    unit: int | None = None,
) -> dict[str, Port]:
    return {
        f"{side}:{name}": read_port(path, multival, unit).latest()
        for side, files in (("in", inputs), ("out", outputs))
        for name, path in files.items()
    }


def pair(
    source: Trace,
    followup: Mapping[str, Port],
    shift: float = 0,
    align: bool = False,
    interpolate: bool = False,
) -> Trace:
    """Both runs on the source's clock, from its first step: `source.out:a`, `followup.out:a`."""
    start, later = int(source.steps[0]), round(shift * SECOND)
    if align:
        later += min(int(port.times[0]) for port in followup.values()) - start
    ports = {f"source.{name}": port for name, port in source.ports.items()}
    moved = {
        id(port): replace(port, times=np.maximum(port.times - later, start)).latest()
        if later
        else port
        for port in followup.values()
    }
    ports |= {f"followup.{name}": moved[id(port)] for name, port in followup.items()}
    end = max(source.end, *(int(port.times[-1]) for port in ports.values()))
    both = Trace(ports, end, source.holds)
    return _interpolated(both) if interpolate else both


def _interpolated(trace: Trace) -> Trace:
    """Measured ports get a value at every step. The trace ends with the first of them to end."""
    measured = [
        name
        for name, port in trace.ports.items()
        if name not in trace.holding and port.texts is None
        if not np.isin(port.numbers, (0, 1)).all() and np.ptp(port.numbers) != 0
    ]
    lasts = [trace.ports[n].times[-1] for n in measured if FOREVER not in trace.silences.get(n, ())]
    # Only the last, partial sampling period is left out. An earlier end is a port that holds.
    periods = [np.diff(trace.ports[name].times).max() for name in measured]
    near = [last for last in lasts if trace.steps[-1] - last <= 1.5 * max(periods)]
    last = min(near, default=trace.steps[-1])
    steps = trace.steps[trace.steps <= last]
    ports = {name: port.up_to(last) for name, port in trace.ports.items()}
    silences = dict(trace.silences)
    for name in measured:
        port = trace.ports[name]
        times = steps[steps >= port.times[0]] if port.times[0] <= last else port.times[:1]
        numbers = np.interp(times - times[0], port.times - times[0], port.numbers)
        ports[name] = Port(times, numbers)
        if name in silences:
            # There is nothing to draw a line to, right after the last record before a silence.
            edges = silences[name] = silences[name].copy()
            before = port.times[port.record_at(edges[::2])]
            edges[::2] = trace.steps[trace.steps.searchsorted(before, "right")]
    filled = Trace(ports, None if last < trace.steps[-1] else trace.end, trace.holds)
    filled.silences = silences
    return filled


def _spellings(name: str) -> set[str]:
    """`source.out:a` is also `out:a` and `a`."""
    side, _, bare = name.partition(":")
    return {name, f"{side.rpartition('.')[2]}:{bare}", bare}
