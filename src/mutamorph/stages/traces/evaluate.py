"""An expression's value at many steps at once."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mutamorph.stages.traces.expressions import Node
from mutamorph.stages.traces.ports import blocks
from mutamorph.stages.traces.times import to_seconds
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.values import parse_values, spell_values, split_items

FALSE, TRUE, UNKNOWN, FAULT = np.arange(4, dtype=np.int8)
"""UNKNOWN needs a port that has no record yet. FAULT takes text or a missing item for a number."""
_SOUND = np.int8(0)


class Column(NamedTuple):
    """Each field has a value for every step, or one for all."""

    numbers: Any
    flaws: Any = _SOUND
    """0, UNKNOWN or FAULT."""
    texts: np.ndarray | None = None
    """Objects: a string, or None at a number."""
    stray_text: bool = False
    """The port never holds a number, and the expression names no text."""

    def is_text(self) -> Any:
        return np.False_ if self.texts is None else np.not_equal(self.texts, np.array(None))

    def numeric_flaws(self) -> Any:
        if self.texts is None:
            return self.flaws
        return np.where(self.is_text() & (self.flaws == 0), FAULT, self.flaws)

    def truth(self) -> Any:
        flaws = self.numeric_flaws()
        holds = np.asarray(self.numbers, bool).view(np.int8)
        return np.where(flaws, flaws, holds) if flaws.any() else holds


def _round(numbers: Any, digits: Any = 0.0) -> Any:
    return np.rint(numbers * 10.0**digits) / 10.0**digits


def _isclose(left: Any, right: Any, tolerance: Any = None) -> Any:
    if tolerance is None:
        tolerance = 1e-9 * np.maximum(1, np.minimum(np.abs(left), np.abs(right)))
    return (left == right) | (np.abs(left - right) <= tolerance)


_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "not": np.logical_not,
    "negative": np.negative,
    "float": np.positive,
    "int": np.trunc,
    "abs": np.abs,
    "round": _round,
    "isclose": _isclose,
    "min": lambda *numbers: reduce(np.minimum, numbers),
    "max": lambda *numbers: reduce(np.maximum, numbers),
}


def truth_at_steps(node: Node, trace: Trace) -> np.ndarray:
    """FALSE, TRUE, UNKNOWN or FAULT for every step."""
    truth = np.empty(len(trace.steps), np.int8)
    expects_text = any(part.operation == "text" for part in node.walk())
    with np.errstate(all="ignore"):
        for block in blocks(len(truth)):
            truth[block] = _Evaluator(trace, block, expects_text).column(node, 0).truth()
    return truth


class _Evaluator:
    def __init__(self, trace: Trace, block: slice, expects_text: bool) -> None:
        self.trace, self.block, self.expects_text = trace, block, expects_text
        self.samples: dict[tuple[Node, int], Column] = {}

    def column(self, node: Node, back: int) -> Column:
        """The node's values `back` steps before those of the block."""
        match node.operation:
            case "number":
                return Column(np.float64(node.value))
            case "text":
                return _text_constant(node.value)
            case "prev":
                return self.column(node.operands[0], back + 1)
            case "port" | "item" | "len" | "time":
                if (node, back) not in self.samples:
                    self.samples[node, back] = self._sample(node, back)
                return self.samples[node, back]
        operands = [self.column(operand, back) for operand in node.operands]
        match node.operation:
            case "and" | "or":
                return reduce(lambda a, b: _connect(a, b, node.operation == "or"), operands)
            case "if":
                return _choose(operands[0].truth(), *operands[1:])
            case "==":
                return _equal(*operands)
            case "missing":
                flaws = operands[0].flaws
                return Column(flaws == UNKNOWN, np.where(flaws == FAULT, FAULT, _SOUND))
            case "rose" | "fell" | "changed":
                return _edge(node.operation, operands[0], self.column(node.operands[0], back + 1))
        numbers = _ON_NUMBERS[node.operation](*(np.asarray(c.numbers, float) for c in operands))
        return Column(numbers, reduce(np.maximum, (c.numeric_flaws() for c in operands)))

    def _sample(self, node: Node, back: int) -> Column:
        start, stop = self.block.start - back, self.block.stop - back
        if node.operation == "time":
            steps = np.arange(start, stop)
            return Column(to_seconds(self.trace.steps[steps.clip(0)]), _unknown_before(steps))
        name = node.value if node.operation == "port" else node.operands[0].value
        port = self.trace.ports[name]
        if stop <= 0:
            return Column(np.float64(0), UNKNOWN)
        records = self.trace.records(name, slice(max(start, 0), stop))
        if start < 0:
            records = np.append(np.full(-start, -1), records)
        flaws = _unknown_before(records)
        if node.operation == "port" and port.texts is None:
            return Column(port.numbers[records], flaws)
        # Text is worked on once a record, not once a step.
        first, last = records[[0, -1]].clip(0)
        cells = port.cells(np.arange(first, last + 1))
        own = _column(*cells) if node.operation == "port" else _items(node, spell_values(*cells))
        held = records.clip(0) - first
        flaws = np.where(flaws, flaws, np.broadcast_to(own.flaws, len(own.numbers))[held])
        texts = None if own.texts is None else own.texts[held]
        stray_text = node.operation == "port" and port.only_text and not self.expects_text
        return Column(own.numbers[held], flaws, texts, stray_text)


def _unknown_before(positions: np.ndarray) -> Any:
    return np.where(positions < 0, UNKNOWN, _SOUND) if positions[0] < 0 else _SOUND


def _column(numbers: np.ndarray, texts: pa.Array | None) -> Column:
    if texts is None:
        return Column(numbers)
    words = np.where(np.isnan(numbers), texts.to_numpy(zero_copy_only=False), np.array(None))
    return Column(numbers, texts=words)


@cache
def _text_constant(text: str) -> Column:
    """Typed like a value in a trace, so that the two compare equal."""
    return _column(*parse_values(pa.array([text])))


def _items(node: Node, cells: pa.Array) -> Column:
    offsets, items = split_items(cells)
    if node.operation == "len":
        return Column(np.diff(offsets).astype(float))
    chosen = (offsets[1:] if node.value < 0 else offsets[:-1]).astype(np.int64) + node.value
    exists = (offsets[:-1] <= chosen) & (chosen < offsets[1:])
    column = _column(*parse_values(items.take(np.where(exists, chosen, 0))))
    return column._replace(flaws=np.where(exists, _SOUND, FAULT))


def _equal(left: Column, right: Column) -> Column:
    same = left.numbers == right.numbers
    flaws = np.maximum(left.flaws, right.flaws)
    if left.texts is not None and right.texts is not None:
        return Column(same | (left.is_text() & (left.texts == right.texts)), flaws)
    if left.stray_text or right.stray_text:
        # A port of "5 V" would otherwise never equal 5, and nobody would hear of it.
        flaws = np.where(flaws, flaws, FAULT)
    return Column(same, flaws)


def _choose(truth: Any, then: Column, otherwise: Column) -> Column:
    chosen = truth == TRUE
    flaws = np.where(truth > TRUE, truth, np.where(chosen, then.flaws, otherwise.flaws))
    texts: Any = then.texts, otherwise.texts
    texts = None if texts[0] is None and texts[1] is None else np.where(chosen, *texts)
    return Column(np.where(chosen, then.numbers, otherwise.numbers), flaws, texts)


def _connect(left: Column, right: Column, is_or: bool) -> Column:
    """As in Python, but the right side also settles it when the left is UNKNOWN."""
    settling = TRUE if is_or else FALSE
    if all(c.numbers.dtype == bool and not c.flaws.any() for c in (left, right)):
        return Column(left.numbers | right.numbers if is_or else left.numbers & right.numbers)
    truth = left.truth()
    settled_by_right = (truth == UNKNOWN) & (right.truth() == settling)
    keeps_left = np.where(truth > TRUE, truth, truth == settling)
    return _choose(np.where(settled_by_right, FALSE, keeps_left), left, right)


def _edge(operation: str, now: Column, before: Column) -> Column:
    if operation == "changed":
        same = _equal(now, before)
        return Column(~same.numbers, same.flaws)
    truth, earlier = now.truth(), before.truth()
    flaws = np.where(truth == FAULT, FAULT, _SOUND)
    if operation == "rose":
        return Column((truth == TRUE) & (earlier != TRUE), flaws)
    return Column((truth == FALSE) & (earlier == TRUE), flaws)
