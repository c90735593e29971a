"""The value and the margin of an expression, at any moments of a trace."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from mutamorph.stages.traces import columns
from mutamorph.stages.traces.columns import UNKNOWN, Column, both, equal
from mutamorph.stages.traces.expressions import EDGES, FUTURE, ON_NUMBERS, PAST, Node, parts_of
from mutamorph.stages.traces.ports import as_places, blocks, in_force
from mutamorph.stages.traces.times import to_seconds
from mutamorph.stages.traces.trace import Trace

_ORDERS = ("<", "<=", ">", ">=")
_FORMULAS = {*_ORDERS, *EDGES, *FUTURE, *PAST, "==", "not", "implies", "isclose", "missing"}
_BLOCK = 2**16


class Moments:
    """Ascending times, and what has been evaluated at them."""

    def __init__(self, times: np.ndarray, steps: np.ndarray) -> None:
        self.times, self.steps = times, steps
        self.columns: dict[Node, Column] = {}
        self.margins: dict[Node, Any] = {}

    @cached_property
    def a_step_before(self) -> "Moments":
        places = as_places(in_force(self.steps, self.times)) - 1
        return Moments(
            np.where(places < 0, self.steps[0] - 1, self.steps[places.clip(0)]), self.steps
        )

    def earlier(self, duration: int) -> "Moments":
        return Moments(np.maximum(self.times - duration, self.steps[0] - 1), self.steps)


class Evaluator:
    """Parts that need a window of time are worked out beforehand, and looked up in `stored`."""

    def __init__(self, trace: Trace, *formulas: Node) -> None:
        self.trace, self.parts = trace, parts_of(*formulas)
        self.stored: dict[Node, Callable[[np.ndarray], Any]] = {}
        self.expects_text = any("text" in formula.operations for formula in formulas)
        self.edge_length = 0
        """How long `rose`, `fell` and `changed` hold; 0 for until the next step."""
        self.starts: dict[Node, int] = {}
        """Before this time, a part would have to look back beyond the first step."""

    def in_blocks(self, times: np.ndarray) -> Any:
        """Each block's place and moments. Nested looks back keep more, so they get shorter ones."""
        looks = sum(part.operation in EDGES for part in self.parts)
        for block in blocks(len(times), 1 + _BLOCK // (1 + looks**2 // 64)):
            yield block, Moments(times[block], self.trace.steps)

    def margin(self, node: Node, at: Moments) -> Any:
        """Above 0 where it holds, below where it does not, 0 if unknown and NaN at a fault."""
        if node in at.margins:
            return at.margins[node]
        if node in self.stored and node.operation not in ("mean", "rate"):
            margin = self.stored[node](at.times)
        elif (records := self._few_records(node, at)) is not None:
            spans = np.diff(at.times.searchsorted(records), append=len(at.times))
            own = self._margin(node, Moments(records, at.steps))
            margin = np.repeat(np.broadcast_to(own, len(records)), spans)
        else:
            margin = self._margin(node, at)
        at.margins[node] = margin
        return margin

    def column(self, node: Node, at: Moments) -> Column:
        if node not in at.columns:
            at.columns[node] = self._column(node, at)
        return at.columns[node]

    def awaited_until(self, node: Node) -> int:
        """Before this time, unknown means "not yet recorded", and not "lost" or "after the end"."""
        return self.starts[node] if node.is_timed else self.trace.first_silence(node.ports)

    def _few_records(self, node: Node, at: Moments) -> np.ndarray | None:
        """A test of one slow port need only be made when that port has a record."""
        is_plain = not node.is_timed and node.operations.isdisjoint(("prev", "time", *EDGES))
        if len(node.ports) != 1 or not is_plain or node.ports[0] in self.trace.silences:
            return None
        times = self.trace.ports[node.ports[0]].times
        first, last = times.searchsorted(at.times[[0, -1]], "right")
        is_few = last - first < len(at.times) // 2 - 1
        return np.append(at.times[0], times[first:last]) if is_few else None

    def _margin(self, node: Node, at: Moments) -> Any:
        operation, operands = node.operation, node.operands
        match operation:
            case "and":
                return reduce(both, [self.margin(part, at) for part in operands])
            case "or":
                return -reduce(both, [-self.margin(part, at) for part in operands])
            case "not":
                return -self.margin(operands[0], at)
            case "implies":
                return columns.implies(*[self.margin(part, at) for part in operands])
            case "if":
                test, then, otherwise = [self.margin(part, at) for part in operands]
                return np.where(test > 0, then, np.where(test < 0, otherwise, test))
            case "prev" | "delay":
                return self.margin(operands[0], self._before(node, at))
            case "rose" | "fell" | "changed":
                return self._edge(node, at)
        if operation not in _FORMULAS:
            return self.column(node, at).margin()
        values = [self.column(part, at) for part in operands]
        if operation == "missing":
            flaws = values[0].flaws
            is_missing = (flaws == UNKNOWN) & (at.times < self.awaited_until(operands[0]))
            return Column(is_missing, flaws * ~is_missing).margin()
        if operation in _ORDERS:
            return columns.compare(operation, *values)
        return equal(*values) if operation == "==" else columns.is_close(*values)

    def _column(self, node: Node, at: Moments) -> Column:
        match node.operation:
            case "number":
                return Column(np.float64(node.value))
            case "text":
                return columns.text_constant(node.value)
            case "time":
                return Column(to_seconds(at.times), columns.unknown_before(at.steps[0], at.times))
            case "port" | "item" | "len":
                return columns.sample(node, self.trace, at.times, self.expects_text)
            case "prev" | "delay":
                return self.column(node.operands[0], self._before(node, at))
            case "mean" | "rate":
                return self.stored[node](at.times)
            case operation if operation in _FORMULAS:
                return columns.from_margin(self.margin(node, at))
        values = [self.column(part, at) for part in node.operands]
        if node.operation in ("and", "or"):
            return reduce(lambda a, b: columns.connect(a, b, node.operation == "or"), values)
        if node.operation == "if":
            return columns.choose(values[0].truth(), *values[1:])
        numbers = ON_NUMBERS[node.operation](*(np.asarray(c.numbers, float) for c in values))
        return Column(numbers, reduce(np.maximum, (c.numeric_flaws() for c in values)))

    def _before(self, node: Node, at: Moments) -> Moments:
        if node.operation == "delay":
            return at.earlier(node.value[0])
        is_instant = node.operation in EDGES and self.edge_length
        return at.earlier(self.edge_length) if is_instant else at.a_step_before

    def _edge(self, node: Node, at: Moments) -> Any:
        part, before = node.operands[0], self._before(node, at)
        if node.operation == "changed":
            return -equal(self.column(part, at), self.column(part, before))

        def settled(margin: Any, times: np.ndarray) -> Any:
            if np.all(margin):
                return margin
            return np.where((margin == 0) & (times < self.awaited_until(part)), -np.inf, margin)

        sign = 1 if node.operation == "rose" else -1
        earlier = np.fmax(settled(self.margin(part, before), before.times), -np.inf)
        return np.minimum(settled(sign * self.margin(part, at), at.times), -sign * earlier)
