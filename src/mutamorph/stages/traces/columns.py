"""Values at many moments at once: numbers, text, and what cannot be known."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mutamorph.stages.traces.expressions import Node
from mutamorph.stages.traces.ports import as_places, in_force
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.values import parse_values, spell_values, split_items

FALSE, TRUE, UNKNOWN, FAULT = np.arange(4, dtype=np.int8)
"""UNKNOWN needs a record that is not there. FAULT takes text or a missing item for a number."""
_SOUND = np.int8(0)
_MARGINS = np.array([-np.inf, np.inf, 0, np.nan])
TIE = np.finfo(float).tiny
EQUAL = 2 * TIE
"""The margins of `1 <= 1` and `1 == 1`. They stand for 0, which is the margin of UNKNOWN."""


class Column(NamedTuple):
    """Each field has a value for every step, or one for all."""

    numbers: Any
    flaws: Any = _SOUND
    """0, UNKNOWN or FAULT."""
    texts: np.ndarray | None = None
    """A 64-bit hash of each text, which compares far faster than a string, or 0 at a number."""
    stray_text: bool = False
    """The port never holds a number, and the expression names no text."""

    def is_text(self) -> Any:
        return np.False_ if self.texts is None else self.texts != 0

    def numeric_flaws(self) -> Any:
        if self.texts is None:
            return self.flaws
        return np.where(self.is_text() & (self.flaws == 0), FAULT, self.flaws)

    def truth(self) -> Any:
        flaws = self.numeric_flaws()
        holds = np.asarray(self.numbers, bool).view(np.int8)
        return np.where(flaws, flaws, holds) if flaws.any() else holds

    def margin(self) -> Any:
        """Of a value that is taken as true or false, and so has no distance from the other."""
        return _MARGINS[self.truth()]


def from_margin(margin: Any) -> Column:
    if (np.abs(margin) > 0).all():
        return Column(margin > 0)
    return Column(margin > 0, np.where(np.isnan(margin), FAULT, (margin == 0) * UNKNOWN))


def sample(node: Node, trace: Trace, times: np.ndarray, expects_text: bool) -> Column:
    """A port, one of its items or their number."""
    name = node.ports[0]
    port = trace.ports[name]
    records = in_force(port.times, times)
    flaws = unknown_before(port.times[0], times)
    if name in trace.silences:
        flaws = np.where(trace.is_silent(name, times), UNKNOWN, flaws)
    if node.operation == "port" and port.texts is None:
        return Column(port.numbers[records], flaws)
    # Text is worked on once a record, not once a step.
    records = as_places(records).clip(0)
    cells = port.cells(np.arange(records[0], records[-1] + 1))
    own = _column(*cells) if node.operation == "port" else _items(node, spell_values(*cells))
    held = records - records[0]
    if own.flaws.any():
        flaws = np.where(flaws, flaws, own.flaws[held])
    texts = None if own.texts is None else own.texts[held]
    stray_text = node.operation == "port" and port.only_text and not expects_text
    return Column(own.numbers[held], flaws, texts, stray_text)


def unknown_before(start: int, times: np.ndarray) -> Any:
    return np.where(times < start, UNKNOWN, _SOUND) if times[0] < start else _SOUND


def compare(operation: str, left: Column, right: Column) -> Any:
    """The margin of `<`, `<=`, `>` or `>=`."""
    low, high = (left, right) if "<" in operation else (right, left)
    margin = _gap(high.numbers, low.numbers, TIE if "=" in operation else -TIE)
    return _flawed(margin, np.maximum(left.numeric_flaws(), right.numeric_flaws()))


def equal(left: Column, right: Column) -> Any:
    """Unequal numbers miss by their difference. Text is equal or not."""
    flaws = np.maximum(left.flaws, right.flaws)
    if left.texts is not None and right.texts is not None:
        words = _MARGINS.take((left.is_text() & (left.texts == right.texts)).view(np.int8))
        if np.all(left.is_text()) or np.all(right.is_text()):
            return _flawed(words, flaws)
        return _flawed(np.maximum(words, _gap(left.numbers, right.numbers, EQUAL, True)), flaws)
    margin = _gap(left.numbers, right.numbers, EQUAL, either_way=True)
    if left.stray_text or right.stray_text:
        # A port of "5 V" would otherwise never equal 5, and nobody would hear of it.
        flaws = np.where(flaws, flaws, FAULT)
    return _flawed(margin, flaws)


def is_close(left: Column, right: Column, tolerance: Column | None = None) -> Any:
    x, y = (np.asarray(side.numbers, float) for side in (left, right))
    tolerance = tolerance or Column(1e-9 * np.maximum(1, np.minimum(np.abs(x), np.abs(y))))
    flaws = np.maximum(left.numeric_flaws(), right.numeric_flaws())
    return compare("<=", Column(np.where(x == y, 0, np.abs(x - y)), flaws), tolerance)


def both(left: Any, right: Any) -> Any:
    """As in Python, a left side that does not hold guards the right one."""
    margin = np.minimum(left, right)
    if np.isnan(np.min(margin)):
        return np.where(np.isnan(right) & (left <= 0), left, margin)
    return margin


def implies(condition: Any, consequence: Any) -> Any:
    """A condition such as `in:a == 1` is met with no room, which would hide how badly it broke."""
    margin = -both(condition, -consequence)
    hidden = margin == -EQUAL
    return np.where(hidden, consequence, margin) if hidden.any() else margin


def _gap(high: Any, low: Any, tie: float, either_way: bool = False) -> Any:
    gap = np.subtract(high, low, dtype=float)
    if np.isnan(np.min(gap)):
        gap = np.where(high == low, 0, np.where(np.isnan(gap), -np.inf, gap))
    ties = gap == 0
    gap = -np.abs(gap) if either_way else gap
    if ties.any():
        gap += ties.astype(float) * tie
    return gap


def _flawed(margin: Any, flaws: Any) -> Any:
    return np.where(flaws, _MARGINS[flaws], margin) if flaws.any() else margin


def _column(numbers: np.ndarray, texts: pa.Array | None) -> Column:
    if texts is None:
        return Column(numbers)
    encoded = texts.dictionary_encode(null_encoding="encode")
    codes = np.array([hash((word,)) for word in encoded.dictionary.to_pylist()], np.int64)
    has_word = np.isnan(numbers) & np.asarray(texts.is_valid())
    return Column(numbers, texts=codes[encoded.indices.to_numpy()] * has_word)


@cache
def text_constant(text: str) -> Column:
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


def choose(truth: Any, then: Column, otherwise: Column) -> Column:
    chosen = truth == TRUE
    flaws = np.where(truth > TRUE, truth, np.where(chosen, then.flaws, otherwise.flaws))
    codes = [0 if side.texts is None else side.texts for side in (then, otherwise)]
    has_text = then.texts is not None or otherwise.texts is not None
    texts = np.where(chosen, codes[0], codes[1]) if has_text else None
    return Column(np.where(chosen, then.numbers, otherwise.numbers), flaws, texts)


def connect(left: Column, right: Column, is_or: bool) -> Column:
    """As in Python, but the right side also settles it when the left is UNKNOWN."""
    settling = TRUE if is_or else FALSE
    truth = left.truth()
    settled_by_right = (truth == UNKNOWN) & (right.truth() == settling)
    keeps_left = np.where(truth > TRUE, truth, truth == settling)
    return choose(np.where(settled_by_right, FALSE, keeps_left), left, right)
