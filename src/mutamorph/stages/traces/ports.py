"""The records of one port, and the text file that holds them."""

import gzip
import logging
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.times import epoch_unit, parse_times, show_time, spell_times
from mutamorph.stages.traces.values import (
    Refusal,
    join_cells,
    join_items,
    parse_values,
    plain_values,
    spell_values,
    split_items,
)

logger = logging.getLogger(__name__)
BLOCK = 2**16
"""Steps or records worked on at once: enough to hide Python's cost, few enough for the cache."""
_BLOCK_CHARACTERS = 2**18


@dataclass(frozen=True)
class Port:
    times: np.ndarray
    numbers: np.ndarray
    texts: pa.ChunkedArray | None = None
    """Null at a number. None if every record is one."""
    fills_its_table: bool = False
    """It came from a table without an empty cell, whose last row is the end of its run."""

    @cached_property
    def only_text(self) -> bool:
        no_gaps = self.texts is not None and self.texts.null_count == 0
        return no_gaps and bool(np.isnan(self.numbers).all())

    def latest(self) -> "Port":
        """Of several records at one time, the last."""
        wins = np.append(self.times[1:] != self.times[:-1], True)
        if wins.all():
            return self
        texts = None if self.texts is None else self.texts.filter(wins)
        return replace(self, times=self.times[wins], numbers=self.numbers[wins], texts=texts)

    def up_to(self, time: int) -> "Port":
        count = max(1, int(self.record_at(time)) + 1)
        texts = None if self.texts is None else self.texts[:count]
        return replace(self, times=self.times[:count], numbers=self.numbers[:count], texts=texts)

    def record_at(self, times: Any) -> Any:
        """The record in force at each time; -1 before the first."""
        return np.searchsorted(self.times, times, side="right") - 1

    def cells(self, records: np.ndarray) -> tuple[np.ndarray, pa.Array | None]:
        """The numbers and texts of ascending records. Record -1 gives the first."""
        records = np.maximum(records, 0)
        if self.texts is None:
            return self.numbers[records], None
        # Taking from the whole column would join all its chunks each time.
        near = self.texts[records[0] : records[-1] + 1].combine_chunks()
        return self.numbers[records], near.take(records - records[0])

    def plain(self, records: np.ndarray, multival: bool = False) -> list[Any]:
        """What Python functions see: floats, strings, lists of them, and None before the first."""
        numbers, texts = self.cells(records)
        if multival and texts is not None:
            offsets, items = split_items(spell_values(numbers, texts))
            flat, edges = plain_values(*parse_values(items)).tolist(), offsets.tolist()
            values = list(map(flat.__getitem__, map(slice, edges, edges[1:])))
        elif multival:
            values = numbers[:, None].tolist()
        else:
            values = (numbers if texts is None else plain_values(numbers, texts)).tolist()
        missing = int(np.searchsorted(records, 0))
        values[:missing] = [None] * missing
        return values


def blocks(count: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def in_force(changes: np.ndarray, times: np.ndarray) -> Any:
    """Which change is the latest at each of some ascending times; -1 before the first.

    It is a slice where it can be, which spares a copy.
    """
    first, last = changes.searchsorted(times[[0, -1]], "right") - 1
    inner = changes[first + 1 : last + 1]
    if first >= 0 and len(inner) == len(times) - 1 and _are_equal(inner, times[1:]):
        return slice(first, last + 1)
    if len(inner) >= len(times):
        return first + inner.searchsorted(times, "right")
    spans = np.diff(times.searchsorted(inner), prepend=0, append=len(times))
    return np.repeat(np.arange(first, last + 1), spans)


def _are_equal(some: np.ndarray, others: np.ndarray) -> bool:
    """The ports of a table share their times, and two views of those need no comparing."""
    return some.__array_interface__ == others.__array_interface__ or np.array_equal(some, others)


def as_places(found: Any) -> np.ndarray:
    return np.arange(found.start, found.stop) if isinstance(found, slice) else found


def union(columns: list[np.ndarray]) -> np.ndarray:
    """Of ascending times."""
    distinct: list[np.ndarray] = []
    for times in sorted(columns, key=len, reverse=True):
        alike = (other for other in distinct if other[0] == times[0])
        if not any(_are_equal(times, other[: len(times)]) for other in alike):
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


class Records(NamedTuple):
    """Consecutive lines of a port file, with the values as they are written."""

    times: np.ndarray
    values: pa.Array
    time_style: str
    """The file's first time, as it is written."""


def read_records(path: StrPath, unit: int | None = None) -> Iterator[tuple[Records, Refusal]]:
    """Blank lines and `#` lines are skipped. Any other must be `time value`, in order of time."""
    style, latest = "", None
    for lines, line_numbers in _read_lines(path):
        refuse = partial(refusal, path, line_numbers)
        fields = pc.ascii_split_whitespace(lines, max_splits=1)
        starts, items = fields.offsets.to_numpy()[:-1], fields.flatten()
        if len(items) < 2 * len(lines):
            row = pc.index(pc.list_value_length(fields), 1).as_py()
            problem = "is no record. Write a time, a space and a value."
            raise refuse(row, f"{lines[row].as_py()!r:.60} {problem}")
        if not style:
            style = items[0].as_py()
            unit = unit or epoch_unit(items.take(starts), str(path))
        times = parse_times(items.take(starts), refuse, ":" in style, unit)
        require_sorted(times, refuse, times[0] if latest is None else latest)
        latest = times[-1]
        yield Records(times, items.take(starts + 1), style), refuse
    if not style:
        raise MutamorphError(f"{path} has no records. Record at least the port's first value.")


def write_records(path: StrPath, all_records: Iterable[Records], unit: int | None = None) -> None:
    with _open(path, "wt", "utf-8") as stream:
        for times, values, style in all_records:
            lines = join_cells(spell_times(times, style, unit), " ", values, "\n")
            stream.writelines(lines.to_pylist())


def read_port(path: StrPath, multival: bool = False, unit: int | None = None) -> Port:
    # These grow in place, where joining the blocks would need the memory twice.
    all_times, all_numbers = array("q"), array("d")
    all_texts: list[pa.Array | int] = []
    for records, refuse in read_records(path, unit):
        numbers, texts = read_values(records.values, refuse, multival)
        all_times.frombytes(records.times.view(np.uint8).data)
        all_numbers.frombytes(numbers.view(np.uint8).data)
        all_texts.append(len(numbers) if texts is None else texts)
    port = Port(np.frombuffer(all_times, np.int64), np.frombuffer(all_numbers))
    if not all(isinstance(texts, int) for texts in all_texts):
        chunks = [pa.nulls(t, pa.large_string()) if isinstance(t, int) else t for t in all_texts]
        port = replace(port, texts=pa.chunked_array(chunks))
    if not multival:
        warn_of_strays(port, str(path))
    return port


def refusal(path: StrPath, line_numbers: np.ndarray, row: int, problem: str) -> MutamorphError:
    return MutamorphError(f"{path}, line {line_numbers[row]}: {problem}")


def require_sorted(times: np.ndarray, refuse: Refusal, before: int) -> None:
    if times[0] < before or (times[1:] < times[:-1]).any():
        previous = np.append(before, times[:-1])
        row = int((times < previous).argmax())
        order = f"from {show_time(previous[row])} to {show_time(times[row])}"
        raise refuse(row, f"time runs backwards, {order}. Sort the records by time.")


def read_values(
    cells: pa.Array, refuse: Refusal, multival: bool
) -> tuple[np.ndarray, pa.Array | None]:
    numbers, texts = parse_values(cells)
    if texts is None:
        return numbers, None
    commas = pc.match_substring_regex(cells, r"^[+-]?\d[\d.]*(,\d+)+(\.\d+)?([eE][+-]?\d+)?$")
    if (row := pc.index(commas, True).as_py()) >= 0:
        problem = "may be a number or text. Write a number as 1234.5, or put text in double quotes."
        raise refuse(row, f"'{cells[row]}' {problem}")
    if multival:
        # One spelling, so that rules find "1.0  2" equal to "1 2".
        offsets, items = split_items(spell_values(numbers, texts))
        respelt = join_items(offsets, spell_values(*parse_values(items)))
        texts = pc.if_else(texts.is_valid(), respelt, None)
    return numbers, texts


def warn_of_strays(port: Port, where: str) -> None:
    """Text or NaN among numbers equals no number, so a condition would pass over it quietly."""
    strays = np.isnan(port.numbers)
    if strays.any() and not port.only_text:
        first = strays.argmax(keepdims=True)
        example = f"{port.plain(first)[0]!r:.60} at {show_time(port.times[first[0]])}"
        logger.warning(f"{where}: {strays.sum():,} values are no numbers, first {example}.")


def _open(path: StrPath, mode: str, encoding: str) -> Any:
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    return opener(path, mode, encoding=encoding, errors="surrogateescape")


def _read_lines(path: StrPath) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """Blocks of trimmed lines that say something, with their line numbers."""
    first_line = 1
    try:
        with _open(path, "rt", "utf-8-sig") as stream:
            while text := stream.read(_BLOCK_CHARACTERS) + stream.readline():
                data = text.replace("\N{NO-BREAK SPACE}", " ").encode()
                ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
                offsets = np.concatenate([[0], ends, [len(data)]])
                buffers = pa.py_buffer(offsets), pa.py_buffer(data)
                lines = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
                lines = pc.ascii_trim_whitespace(lines)
                says = pc.binary_length(lines).to_numpy() > 0
                if "#" in text:
                    says &= ~np.asarray(pc.starts_with(lines, "#"))
                if len(kept := np.flatnonzero(says)):
                    has_gaps = kept[-1] >= len(kept)
                    yield lines.take(kept) if has_gaps else lines[: len(kept)], first_line + kept
                first_line += len(ends)
    except UnicodeEncodeError as error:
        line = first_line + error.object.count("\n", 0, error.start)
        raise MutamorphError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError) as error:
        raise MutamorphError(f"{path} cannot be read: {error}.") from None
