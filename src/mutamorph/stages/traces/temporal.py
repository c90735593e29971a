"""The temporal operators, on margins that hold from one change to the next.

A margin is positive where a formula holds, negative where it does not, and 0 where the trace
cannot tell. `and` is then a minimum and `or` a maximum, for verdicts and margins alike.
No operator's cost depends on the width of its window.
"""

from collections.abc import Callable, Iterable
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mutamorph.stages.traces.ports import in_force, union
from mutamorph.stages.traces.trace import Trace

UNKNOWN = 0.0
_LARGEST = np.finfo(float).max


class Signal(NamedTuple):
    times: np.ndarray
    """Ascending, from the trace's first step."""
    values: np.ndarray

    def __neg__(self) -> "Signal":
        return Signal(self.times, -self.values)

    def at(self, times: np.ndarray, before: Any = UNKNOWN) -> np.ndarray:
        values = self.values[in_force(self.times, times)]
        return (
            np.where(times < self.times[0], before, values) if times[0] < self.times[0] else values
        )

    def changes(self) -> "Signal":
        kept = np.flatnonzero(np.append(True, self.values[1:] != self.values[:-1]))
        return Signal(self.times[kept], self.values[kept])


class Timeline:
    """Time moves in ticks: the longest span that divides every gap between steps and every bound.

    On an evenly sampled trace that is the sampling period, as in discrete-time monitors.
    """

    def __init__(self, trace: Trace, durations: Iterable[int]) -> None:
        self.steps, self.start, self.end = trace.steps, int(trace.steps[0]), trace.end
        self.tick = gcd(trace.resolution, self.end - self.start, *durations) or 1
        self.is_even = (len(self.steps) - 1) * self.tick == self.end - self.start

    def merged(self, all_times: Iterable[np.ndarray]) -> np.ndarray:
        if self.is_even:
            return self.steps
        times = union([np.array([self.start]), *all_times])
        return times[: times.searchsorted(self.end, "right")]

    def combine(self, function: Callable[..., np.ndarray], *signals: Signal) -> Signal:
        times = self.merged(signal.times for signal in signals)
        return Signal(times, function(*(signal.at(times) for signal in signals)))

    def before(self, time: int, signal: Signal, value: float) -> Signal:
        """The signal with another value up to, but not at, `time`."""
        if time <= self.start:
            return signal
        times = self.merged([signal.times, np.array([time])])
        return Signal(times, np.where(times < time, value, signal.at(times)))

    def largest(self, signal: Signal, first: int, last: int, outside: float) -> Signal:
        """The maximum between `t + first` and `t + last`. Beyond the trace it is `outside`."""
        reach = self.end - self.start + self.tick
        first, last = sorted(min(max(bound, -reach), reach) for bound in (first, last))
        if self.is_even:
            values = _even_maximum(signal.values, first // self.tick, last // self.tick, outside)
            return Signal(self.steps, values)
        times, values = signal.changes()
        times = np.concatenate([[self.start + min(first, 0) - 1], times, [self.end + self.tick]])
        # The result changes only when an edge of the window passes a change.
        passings = np.concatenate([times - first, times - last])
        order = np.argsort(passings, kind="stable")
        passings, passed = np.maximum(passings[order], self.start), np.cumsum(order < len(times))
        kept = np.flatnonzero(
            (np.diff(passings, append=self.end + 1) != 0) & (passings <= self.end)
        )
        values = np.concatenate([[outside], values, [outside]])
        return Signal(passings[kept], _maximum(values, passed[kept] - 1, kept + 1 - passed[kept]))

    def smallest(self, signal: Signal, first: int, last: int, outside: float) -> Signal:
        return -self.largest(-signal, first, last, -outside)

    def until(self, held: Signal, goal: Signal, near: int, far: int, outside: float) -> Signal:
        """`goal` comes between the bounds, and `held` holds up to then. Negative bounds look back.

        The goal comes in time, and `held` lasts until it comes at all.
        """
        way = 1 if far > 0 else -1

        def at_all(held: np.ndarray, goal: np.ndarray) -> np.ndarray:
            held, goal = np.append(outside, held[::-way]), np.append(outside, goal[::-way])
            return _scan(held, goal)[1:][::-way]

        in_time = self.largest(goal, 0, far - near, outside)
        met = self.combine(np.minimum, in_time, self.combine(at_all, held, goal))
        if not near:
            return met
        meanwhile = self.smallest(held, 0, near - way * self.tick, outside)
        return self.combine(np.minimum, meanwhile, self.largest(met, near, near, outside))


def _even_maximum(values: np.ndarray, first: int, last: int, outside: float) -> np.ndarray:
    """Van Herk's method: a window is the end of one block of its width and the next's start."""
    count, width = len(values), last - first + 1
    padded = np.full(-(-(count + width - 1) // width) * width, outside)
    inside = values[max(first, 0) :][: len(padded) + min(first, 0)]
    padded[max(-first, 0) :][: len(inside)] = inside
    if width == 1:
        return padded
    rows = padded.reshape(-1, width)
    starts = np.maximum.accumulate(rows, axis=1).ravel()
    np.maximum.accumulate(rows[:, ::-1], axis=1, out=rows[:, ::-1])
    return np.maximum(padded[:count], starts[width - 1 :][:count], out=padded[:count])


class _Windows(pd.api.indexers.BaseIndexer):
    def get_window_bounds(
        self,
        num_values: int = 0,
        min_periods: Any = None,
        center: Any = None,
        closed: Any = None,
        step: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.index_array


def _maximum(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """pandas wants as many windows as values, and reads infinity as missing."""
    count, size = len(starts), max(len(starts), len(values))
    values, *bounds = (np.pad(x, (0, size - len(x)), "edge") for x in (values, starts, stops))
    rolling = pd.Series(values.clip(-_LARGEST, _LARGEST)).rolling(_Windows(bounds), min_periods=1)
    found = rolling.max().to_numpy()[:count]
    return np.where(np.abs(found) == _LARGEST, np.copysign(np.inf, found), found)


def _scan(held: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """`x[i] = max(goal[i], min(held[i], x[i - 1]))`. Two such steps make one of the same form."""
    if len(goal) == 1:
        return goal
    found, even = goal.copy(), slice(0, len(goal) - 1, 2)
    paired = np.maximum(goal[1::2], np.minimum(held[1::2], goal[even]))
    found[1::2] = _scan(np.minimum(held[1::2], held[even]), paired)
    found[2::2] = np.maximum(goal[2::2], np.minimum(held[2::2], found[1:-1:2]))
    return found
