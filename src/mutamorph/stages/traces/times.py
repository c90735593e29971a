"""Times are whole nanoseconds, so that 0.1 s after 0.2 s is exactly 0.3 s."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from mutamorph.stages.traces.values import Refusal, join_cells, parse_values

SECOND = 10**9
MILLISECOND = 10**6
LONGEST_SECONDS = 4 * 10**9
"""Keeps a time plus a duration within 64 bits."""

_CLOCK = re.compile(r"(\d{1,6}):(\d\d?):(\d\d?)((?::\d{3}){0,3}|[.,]\d{1,9})", re.ASCII)
_UNREADABLE = "is not a time. Write seconds (2.5), HH:MM:SS or HH:MM:SS:mmm."


def parse_times(cells: pa.Array, refuse: Refusal, clock: bool) -> np.ndarray:
    """Clock times, or plain seconds."""
    if clock:
        return _parse_clock(cells.cast(pa.large_string()), refuse)
    seconds, texts = parse_values(cells)
    if texts is not None:
        row = pc.index(texts.is_valid(), True).as_py()
        raise _unreadable(cells, row, refuse)
    return from_seconds(seconds, refuse)


def from_seconds(seconds: np.ndarray, refuse: Refusal) -> np.ndarray:
    size = np.abs(seconds)
    if not (usable := size <= LONGEST_SECONDS).all():
        row = int(usable.argmin())
        raise refuse(row, f"time {seconds[row]:g} is out of range. Times are in seconds.")
    # A float holds 15 digits, so the last nanoseconds of a large time are noise.
    grid = 1.0 if size.max(initial=0) < 1e6 else 10.0 ** np.digitize(size, [1e6, 1e7, 1e8])
    times = np.floor(seconds).astype(np.int64)
    fraction = np.rint((seconds - times) * SECOND / grid) * grid
    times *= SECOND
    times += fraction.astype(np.int64)
    tied = np.flatnonzero(times[1:] == times[:-1]) + 1
    lost = tied[np.abs(seconds[tied] - seconds[tied - 1]) > 1e-16 + 1e-12 * size[tied]]
    if len(lost):
        problem = "is less than a nanosecond from the one before. Record time in a larger scale."
        raise refuse(int(lost[0]), f"time {seconds[lost[0]]} {problem}")
    return times


def to_seconds(times: np.ndarray) -> np.ndarray:
    return times / SECOND


def show_time(time: int) -> str:
    return f"{np.format_float_positional(int(time) / SECOND, trim='-')} s"


def spell_times(times: np.ndarray, like: str) -> pa.Array:
    """In the style of the time `like`, with more digits only where a time needs them."""

    def digits(numbers: np.ndarray, width: int) -> pa.Array:
        return pc.utf8_lpad(pa.array(numbers).cast(pa.large_string()), width, "0")

    seconds, rest = np.divmod(np.abs(times), SECOND)
    fraction = pc.utf8_rtrim(pc.utf8_rtrim(join_cells(".", digits(rest, 9)), "0"), ".")
    if ":" not in like:
        sign = pa.array(np.where(times < 0, "-", "")).cast(pa.large_string())
        return join_cells(sign, digits(seconds, 1), fraction)
    fields = [digits(field, 2) for field in (seconds // 3600, seconds // 60 % 60, seconds % 60)]
    clock = join_cells(fields[0], ":", fields[1], ":", fields[2])
    if "." in like:
        return join_cells(clock, fraction)
    for colons, unit in enumerate((MILLISECOND, 1000, 1), 3):
        if like.count(":") >= colons or (rest % (unit * 1000)).any():
            clock = join_cells(clock, ":", digits(rest // unit % 1000, 3))
    return clock


def _unreadable(cells: pa.Array, row: int, refuse: Refusal) -> Exception:
    cell = cells[row].as_py()
    mixed = _CLOCK.fullmatch(cell) or re.fullmatch(r"\d+\.?\d*", cell, re.ASCII)
    problem = "is written unlike the times above. Keep to one style." if mixed else _UNREADABLE
    return refuse(row, f"{cell!r:.60} {problem}")


def _parse_clock(cells: pa.Array, refuse: Refusal) -> np.ndarray:
    """Times of one shape, such as 00:00:00:000, are read together as a matrix of digits."""
    _, offset_buffer, data = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[cells.offset :][: len(cells) + 1]
    characters = np.frombuffer(data, np.uint8)
    widths = np.diff(offsets)
    times = np.empty(len(cells), np.int64)
    pending = np.ones(len(cells), bool)
    while pending.any():
        first = int(pending.argmax())
        clock = _CLOCK.fullmatch(cells[first].as_py())
        if not clock:
            raise _unreadable(cells, first, refuse)
        if int(clock[2]) > 59 or int(clock[3]) > 59:
            raise refuse(first, f"'{clock[0]}' has minutes or seconds above 59. Correct it.")
        rows = np.flatnonzero(pending & (widths == widths[first]))
        columns = sliding_window_view(characters, int(widths[first]))[offsets[rows]].T.copy()
        total = np.zeros(len(rows), np.int64)
        fits = np.ones(len(rows), bool)
        for column, model, (weight, largest) in zip(columns, clock[0], _places(clock), strict=True):
            if weight:
                digit = column - np.uint8(ord("0"))
                fits &= digit <= largest
                total += digit * np.int64(weight)
            else:
                fits &= column == ord(model)
        times[rows[fits]] = total[fits]
        pending[rows[fits]] = False
    return times


def _places(clock: re.Match[str]) -> list[tuple[int, int]]:
    """For each character, its worth in nanoseconds (0 for a mark) and its largest digit."""
    places = [(0, 0)] * len(clock[0])
    for field, unit in ((1, 3600), (2, 60), (3, 1)):
        for power, position in enumerate(reversed(range(*clock.span(field)))):
            places[position] = (unit * SECOND * 10**power, 5 if field > 1 and power else 9)
    fraction = [position for position in range(*clock.span(4)) if clock[0][position].isdigit()]
    for power, position in enumerate(fraction, 1):
        places[position] = (SECOND // 10**power, 9)
    return places
