"""Works out the parts of a rule that look at a window of time, innermost first."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from mutamorph.stages.traces import columns
from mutamorph.stages.traces.columns import Column
from mutamorph.stages.traces.evaluate import Evaluator
from mutamorph.stages.traces.expressions import EDGES, FUTURE, PAST, Node
from mutamorph.stages.traces.ports import as_places, in_force, union
from mutamorph.stages.traces.temporal import UNKNOWN, Signal, Timeline
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.trace import Trace

_CONNECTIVES = ("and", "or", "not", "implies")
_LOOKS_BACK = {*PAST, "lasted", "delay", "mean", "rate"}


class Windows(Evaluator):
    def __init__(self, trace: Trace, *formulas: Node, signs_only: bool = False) -> None:
        super().__init__(trace, *formulas)
        self.signs_only = signs_only
        """Verdicts need no more, and change far less often than margins."""
        self.signals: dict[Node, Signal] = {}
        self._changes: dict[Node, np.ndarray] = {}
        if any(formula.is_timed for formula in formulas):
            self.edge_length = self.line.tick
        for part in self.parts:
            self.starts[part] = self._start(part)
            if part.operation in ("mean", "rate"):
                self.stored[part] = self._average(part)
            elif (signal := self._work_out(part)) is not None:
                self.signals[part], self.stored[part] = signal, signal.at

    @cached_property
    def line(self) -> Timeline:
        spans = (part.value for part in self.parts if isinstance(part.value, tuple))
        return Timeline(self.trace, (duration for span in spans for duration in span))

    def signal(self, node: Node) -> Signal:
        """Its margin over the whole trace."""
        if node in self.signals:
            return self.signals[node]
        pieces = []
        for _, at in self.in_blocks(self.line.steps if self.line.is_even else self.changes(node)):
            margins = np.broadcast_to(self.margin(node, at), len(at.times))
            piece = Signal(at.times, np.sign(margins) if self.signs_only else margins)
            pieces.append(piece if self.line.is_even else piece.changes())
        times = self.line.steps if self.line.is_even else np.concatenate([p.times for p in pieces])
        return Signal(times, np.concatenate([piece.values for piece in pieces]))

    def turns(self, node: Node) -> Iterator[np.ndarray]:
        """When the parts that look back in time become true or false, which needs no record."""
        if node.operations.isdisjoint(_LOOKS_BACK) or self.line.is_even:
            return
        for part in self._tests(node, {}):
            if part.operations & _LOOKS_BACK and part.operation not in (*FUTURE, "within"):
                times, margins = self.signal(part)
                yield Signal(times, (margins > 0).astype(np.int8) - (margins < 0)).changes().times

    def changes(self, node: Node) -> np.ndarray:
        """The times at which its value may change."""
        if node not in self._changes:
            times = union([self.line.steps[:1], *self._own_changes(node)])
            self._changes[node] = times[: times.searchsorted(self.line.end, "right")]
        return self._changes[node]

    def _tests(self, node: Node, seen: dict[Node, None]) -> Iterator[Node]:
        if node.operation not in _CONNECTIVES:
            yield node
        elif node not in seen:
            seen[node] = None
            for part in node.operands:
                yield from self._tests(part, seen)

    def _own_changes(self, node: Node) -> list[np.ndarray]:
        if node in self.signals:
            return [self.signals[node].times]
        if node.operation == "port":
            silences = self.trace.silences.get(node.value)
            return [self.trace.ports[node.value].times, *([] if silences is None else [silences])]
        if node.operation in ("prev", "time") or (node.operation in EDGES and not self.edge_length):
            return [self.line.steps]
        inner = [self.changes(part) for part in node.operands]
        spans = (self.edge_length,) if node.operation in EDGES else node.value
        later = [inner[0] + spans[0]] if isinstance(spans, tuple) and spans else []
        return later if node.operation == "delay" else inner + later

    def _start(self, node: Node) -> int:
        start = max((self.starts[part] for part in node.operands), default=int(self.trace.steps[0]))
        if node.operation in ("delay", "mean", "rate") and node.value:
            return min(start + node.value[0], self.trace.end + 1)
        if node.operation not in ("prev", "changed", "rate"):
            return start
        times = self.changes(node.operands[0]) if node.operation == "rate" else self.trace.steps
        following = times.searchsorted(start) + 1
        return int(times[following]) if following < len(times) else self.trace.end + 1

    def _work_out(self, node: Node) -> Signal | None:
        if node.operation in EDGES and self.edge_length:
            return self.signal(node)
        if node.operation not in (*FUTURE, *PAST, "within", "lasted"):
            return None
        operands = [self.signal(part) for part in node.operands]
        faulty = [signal for signal in operands if np.isnan(signal.values).any()]
        is_clause = node.operation in ("within", "lasted")
        if faulty:
            instead = -np.inf if is_clause else UNKNOWN
            operands = [Signal(t, np.where(np.isnan(v), instead, v)) for t, v in operands]
        work = {"within": self._within, "lasted": self._lasted}.get(node.operation, self._operator)
        found = work(node, *operands)
        # A fault counts at its own moment, unless an answer in time makes up for it.
        best = 0 if node.operation == "within" else None
        for signal in faulty:
            found = self.line.combine(partial(_with_faults, below=best), found, signal)
        return found

    def _operator(self, node: Node, *operands: Signal) -> Signal:
        """Nothing happened before the trace. What follows it is unknown, if there are bounds."""
        line, start, is_past = self.line, self.starts[node], node.operation in PAST
        is_for_all = node.operation in ("always", "historically")
        near, far = node.value or (0, line.end - line.start + line.tick)
        outside = UNKNOWN if node.value and not is_past else -np.inf
        goal = -operands[-1] if is_for_all else operands[-1]
        if is_past:
            near, far, goal = -near, -far, line.before(start, goal, -np.inf)
        if len(operands) == 2:
            found = line.until(operands[0], goal, near, far, outside)
        else:
            found = line.largest(goal, near, far, outside)
        found = line.before(start, found, UNKNOWN) if is_past else found
        return -found if is_for_all else found

    def _within(self, node: Node, answer: Signal) -> Signal:
        line, (within, lasting), part = self.line, node.value, node.operands[0]
        if within:
            answer = self._false_until_recorded(part, answer)
        if lasting:
            # The last record does not show that a value lasted beyond it.
            times = line.merged([answer.times, np.array([line.end])])
            values = np.array(answer.at(times))
            values[-1] = min(values[-1], UNKNOWN)
            answer = line.smallest(Signal(times, values), 0, lasting - line.tick, UNKNOWN)
        return line.largest(answer, 0, within, UNKNOWN) if within else answer

    def _lasted(self, node: Node, condition: Signal) -> Signal:
        """It has held for the duration, and either still does or has only just got that far."""
        line, duration = self.line, node.value[0]
        condition = self._false_until_recorded(node.operands[0], condition)
        held = line.smallest(condition, -duration, -line.tick, -np.inf)
        earlier = line.largest(held, -line.tick, -line.tick, -np.inf)
        return line.combine(
            lambda held, now, earlier: np.minimum(held, np.maximum(now, -earlier)),
            *(held, condition, earlier),
        )

    def _false_until_recorded(self, node: Node, signal: Signal) -> Signal:
        """A port that has no record yet has not answered, and its condition has not begun."""
        if signal.values.all():
            return signal
        limit = min(self.awaited_until(node), self.line.end + 1)
        times = self.line.merged([signal.times, np.array([limit])])
        values = signal.at(times)
        return Signal(times, np.where((values == 0) & (times < limit), -np.inf, values))

    def _average(self, node: Node) -> Callable[[np.ndarray], Column]:
        times = self.changes(node.operands[0])
        values, flaws = np.empty(len(times)), np.empty(len(times), np.int8)
        for block, at in self.in_blocks(times):
            column = self.column(node.operands[0], at)
            values[block], flaws[block] = column.numbers, column.numeric_flaws()
        if node.operation == "mean":
            return _mean(times, values, flaws, node.value[0])
        return _rate(times, values, flaws, *node.value)


def _with_faults(found: np.ndarray, own: np.ndarray, below: float | None) -> np.ndarray:
    return np.where(np.isnan(own) & (below is None or found < below), np.nan, found)


def _rate(
    times: np.ndarray, values: np.ndarray, flaws: np.ndarray, span: int = 0
) -> Callable[[np.ndarray], Column]:
    """The change a second, over the span or else between the last two records."""

    def at(moments: np.ndarray) -> Column:
        now = as_places(in_force(times, moments))
        then = as_places(in_force(times, moments - span)) if span else (now - 1).clip(-1)
        rate = (values[now] - values[then]) / ((span or times[now] - times[then]) / SECOND)
        return Column(
            rate, np.where(then < 0, columns.UNKNOWN, np.maximum(flaws[now], flaws[then]))
        )

    return at


def _mean(
    times: np.ndarray, values: np.ndarray, flaws: np.ndarray, span: int
) -> Callable[[np.ndarray], Column]:
    """Each value counts for as long as it held."""
    is_number = np.isfinite(values) & (flaws == 0)
    # Sums over a long trace would lose the last digits of a short window in 64 bits.
    numbers = np.where(is_number, values, 0).astype(np.longdouble)
    areas = np.append(0, np.cumsum(numbers[:-1] * np.diff(times)))
    marks = np.append(False, values[1:] != values[:-1]), ~is_number, flaws > 0
    changes, gaps, unknowns = (np.append(0, np.cumsum(mark)) for mark in marks)

    def at(moments: np.ndarray) -> Column:
        first, last = (as_places(in_force(times, moments - back)) for back in (span, 1))
        area = areas[last] - areas[first] + numbers[last] * (moments - times[last])
        area -= numbers[first] * (moments - span - times[first])
        is_flat = changes[last + 1] == changes[first + 1]
        mean = np.where(gaps[last + 1] > gaps[first], np.nan, (area / span).astype(float))
        is_unknown = (first < 0) | (unknowns[last + 1] > unknowns[first])
        flawed = np.where(flaws[last] == columns.FAULT, columns.FAULT, is_unknown * columns.UNKNOWN)
        return Column(np.where(is_flat, values[last], mean), flawed)

    return at
