"""Ports on one time line. A step is a time at which any port has a record."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.ports import BLOCK, Port, read_port
from mutamorph.stages.traces.times import show_time
from mutamorph.stages.traces.values import join_cells, spell_values


class Trace:
    """`ports` are named as in rules (`in:heat`), and have at most one record at a time."""

    def __init__(self, ports: Mapping[str, Port], end: int | None = None) -> None:
        if not ports:
            raise MutamorphError("The simulation has no ports. Name its inputs and outputs.")
        self.ports = dict(ports)
        self.steps = _union([port.times for port in self.ports.values()])
        self.end = int(self.steps[-1]) if end is None else end
        if self.end < self.steps[-1]:
            raise MutamorphError(
                f"`end` is {show_time(self.end)}, but there is a record at "
                f"{show_time(self.steps[-1])}. Raise `end`, or leave it out."
            )

    def records(self, name: str, block: slice) -> np.ndarray:
        """The port's record in force at each step of the block; -1 before its first."""
        port, count = self.ports[name], block.stop - block.start
        if len(port.times) == len(self.steps):
            return np.arange(block.start, block.stop)
        first, last = port.record_at(self.steps[[block.start, block.stop - 1]])
        places = self.steps[block].searchsorted(port.times[first + 1 : last + 1])
        return np.repeat(np.arange(first, last + 1), np.diff(places, prepend=0, append=count))

    def describe(self, names: Iterable[str], times: np.ndarray) -> pa.Array:
        """`in:a = 1, out:b = 0` for each of some ascending times."""
        parts: list[pa.Array | str] = []
        for name in names:
            records = self.ports[name].record_at(times)
            spelt = spell_values(*self.ports[name].cells(records))
            parts += [f"{', ' if parts else ''}{name} = ", pc.if_else(records < 0, "None", spelt)]
        return join_cells(*parts)


def read_ports(
    inputs: Mapping[str, StrPath], outputs: Mapping[str, StrPath], multival: bool = False
) -> dict[str, Port]:
    return {
        f"{side}:{name}": read_port(path, multival).latest()
        for side, files in (("in", inputs), ("out", outputs))
        for name, path in files.items()
    }


def pair(source: Trace, followup: Mapping[str, Port], shift: int = 0) -> Trace:
    """Both runs on the source's clock, from its first step: `source.out:a`, `followup.out:a`."""
    ports = {f"source.{name}": port for name, port in source.ports.items()}
    for name, port in followup.items():
        if shift:
            port = replace(port, times=np.maximum(port.times - shift, source.steps[0])).latest()
        ports[f"followup.{name}"] = port
    return Trace(ports, max(source.end, *(int(port.times[-1]) for port in ports.values())))


def _union(columns: list[np.ndarray]) -> np.ndarray:
    distinct: list[np.ndarray] = []
    for times in columns:
        ends = times[[0, -1]]
        alike = (other for other in distinct if (other[[0, -1]] == ends).all())
        if not any(np.array_equal(times, other) for other in alike):
            distinct.append(times)
    if len(distinct) == 1:
        return distinct[0]
    # Merged a stretch at a time. Pages of the result that stay unused cost no memory.
    steps, count = np.empty(sum(map(len, distinct)), np.int64), 0
    marks = np.unique(np.concatenate([times[::BLOCK] for times in distinct]))
    cuts = [[*np.searchsorted(times, marks), len(times)] for times in distinct]
    for starts, stops in pairwise(zip(*cuts, strict=True)):
        pieces = [times[a:b] for times, a, b in zip(distinct, starts, stops, strict=True)]
        merged = np.sort(np.concatenate(pieces), kind="stable")
        merged = merged[np.append(True, merged[1:] != merged[:-1])]
        steps[count : count + len(merged)] = merged
        count += len(merged)
    return steps[:count]
