"""How one rule or function fared at each step, and how to say so."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.errors import some
from mutamorph.stages.traces.columns import EQUAL
from mutamorph.stages.traces.ports import blocks
from mutamorph.stages.traces.result import show_seconds
from mutamorph.stages.traces.times import SECOND, show_time, to_seconds
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.values import join_cells

KEPT, UNDECIDED, BROKEN, UNFIT, UNPROVEN = np.arange(5, dtype=np.int8)
"""Every status from BROKEN on is a violation."""
_MESSAGES = {
    UNFIT: "It cannot be evaluated: text or a missing item stands where it needs a number.",
    UNPROVEN: "It is undecided, and `strict` is set.",
}
_STATUS_MESSAGES = pa.array([_MESSAGES.get(np.int8(s), "") for s in range(5)], pa.large_string())


@dataclass
class Outcome:
    relation: str
    """A rule's text or a function's name."""
    origin: str
    comment: str
    trace: Trace = field(repr=False)
    ports: tuple[str, ...]
    times: np.ndarray = field(repr=False)
    """The trace's steps, and the moments between them at which a timed condition fires."""
    status: np.ndarray = field(repr=False)
    fired: int | None
    """How often the condition held. For a function, 0 if no `assert` was reached, else None."""
    tested: int
    """How often the condition held and the rule was decided."""
    messages: pa.DictionaryArray | None = field(default=None, repr=False)
    """What a function said at each step."""
    unreached: tuple[int, ...] = ()
    """The lines of a function's `assert` statements that never ran."""
    margins: np.ndarray | None = field(default=None, repr=False)
    """Of a rule, at each of `times`. NaN where it is undecided."""
    notes: list[str] = field(default_factory=list)
    is_worst_last: bool = False
    """`always` sees the worst value from afar, and the last step to see it has it."""

    @cached_property
    def violations(self) -> int:
        return int(np.count_nonzero(self.status >= BROKEN))

    @cached_property
    def undecided(self) -> int:
        return int(np.count_nonzero(self.status == UNDECIDED))

    @cached_property
    def silent(self) -> int:
        """The undecided steps from the moment at which one of its ports fell silent."""
        later = self.status[self.times.searchsorted(self.trace.first_silence(self.ports)) :]
        return int(np.count_nonzero((later == UNDECIDED) | (later == UNPROVEN)))

    @cached_property
    def least(self) -> tuple[float, float] | tuple[None, None]:
        """The least margin of a decided step, and that step's time in seconds."""
        if self.margins is None or np.isnan(least := np.fmin.reduce(self.margins)):
            return None, None
        is_least = self.margins == least
        step = -1 - is_least[::-1].argmax() if self.is_worst_last else is_least.argmax()
        return float(plain_margins(least)), self.times[step] / SECOND

    @property
    def first_violation(self) -> float | None:
        return self.times[np.argmax(self.status >= BROKEN)] / SECOND if self.violations else None

    @property
    def verdict(self) -> str:
        if self.violations:
            return "broken"
        if self.fired == 0 and not self.silent:
            return "never fired"
        return "undecided" if self.undecided else "held"

    def strictly(self) -> "Outcome":
        """With undecided steps as violations."""
        return replace(self, status=np.where(self.status == UNDECIDED, UNPROVEN, self.status))

    def doubts(self) -> list[str]:
        """Why a pass proves less than it seems."""
        doubts = list(self.notes)
        if self.unreached:
            doubts.append(f"it never reached the assert on line {some(self.unreached)}")
        elif self.fired == 0:
            cause = "its condition never fired" if self.messages is None else "it has no assert"
            doubts.append(f"{cause}, so it tested nothing")
        if self.silent:
            port = min(self.ports, key=lambda name: self.trace.first_silence([name]))
            since = show_time(self.trace.first_silence([port]))
            doubts.append(
                f"{port} falls silent at {since}, which leaves {self.silent:,} step(s) undecided"
            )
        if self.undecided > self.silent:
            first = show_time(self.times[np.argmax(self.status == UNDECIDED)])
            doubts.append(
                f"it is undecided at {self.undecided - self.silent:,} step(s), first at {first}: a "
                "port had no record yet, or the trace ended too soon"
            )
        return doubts

    def violation_rows(self) -> Iterator[pa.Table]:
        for block in blocks(len(self.status) if self.violations else 0):
            if len(steps := block.start + np.flatnonzero(self.status[block] >= BROKEN)):
                yield pa.table({"time": to_seconds(self.times[steps]), **self._details(steps)})

    def interval_rows(self) -> Iterator[pa.Table]:
        """Consecutive violations, up to the step that ends them, with the values at the worst."""
        if not self.violations:
            return
        all_starts, all_stops = runs(self.status >= BROKEN)
        for block in blocks(len(all_starts)):
            starts, stops = all_starts[block], all_stops[block]
            last, worst = len(self.times) - 1, self._worst(starts, stops)
            ends = np.where(stops > last, self.trace.end, self.times[np.minimum(stops, last)])
            times = {"start": self.times[starts], "end": ends, "worst": self.times[worst]}
            margins = np.full(len(worst), np.nan) if self.margins is None else self.margins[worst]
            figures = {"steps": stops - starts, "margin": plain_margins(margins)}
            seconds = {name: to_seconds(column) for name, column in times.items()}
            yield pa.table({**seconds, **figures, **self._details(worst)})

    def _worst(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        if self.margins is None:
            return starts
        steps = starts[0] + np.flatnonzero(self.status[starts[0] : stops[-1]] >= BROKEN)
        margins, ends = np.fmin(self.margins[steps], np.inf), np.cumsum(stops - starts)
        least = np.minimum.reduceat(margins, ends - (stops - starts))
        worst = steps[margins == np.repeat(least, stops - starts)]
        return worst[
            worst.searchsorted(stops) - 1 if self.is_worst_last else worst.searchsorted(starts)
        ]

    def summary(self, most: int = 3) -> str:
        """A few lines on the violations."""
        intervals = next(self.interval_rows())[: most + 1].to_pylist()
        lines = [f"{self.relation} is broken at {self.violations:,} step(s) ({self.origin})"]
        lines += [
            f"  at {show_seconds(row['worst'])}: {row['values']:.300}. {row['message']}".rstrip()
            for row in intervals[:most]
        ]
        return "\n".join(lines + ["  ..."] * (len(intervals) > most))

    def _details(self, steps: np.ndarray) -> dict[str, pa.Array]:
        messages = _STATUS_MESSAGES.take(self.status[steps])
        if self.messages is not None:
            messages = join_cells(messages, self.messages.take(steps).dictionary_decode())
        return {"values": self.trace.describe(self.ports, self.times[steps]), "message": messages}


def plain_margins(margins: Any) -> Any:
    """A rule that holds at its very limit has the margin 0. One that breaks there stays below."""
    return np.where((margins > 0) & (margins <= EQUAL), 0, margins)


def runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true flags starts, and the position after it."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
