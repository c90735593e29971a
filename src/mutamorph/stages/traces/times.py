"""Times are whole nanoseconds, so that 0.1 s after 0.2 s is exactly 0.3 s."""

import logging
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.traces.result import FIRST_DATE, show_seconds
from mutamorph.stages.traces.values import Refusal, join_cells, parse_values

logger = logging.getLogger(__name__)
SECOND = 10**9
MILLISECOND = 10**6
LONGEST_SECONDS = 4 * 10**9
"""Keeps a time plus a duration within 64 bits."""
UNITS = {
    r"ns|nanos(?:econds?)?": 1,
    r"[uµμ]s(?:ec)?|micros(?:econds?)?": 10**3,
    r"ms(?:ec)?|millis(?:econds?)?": MILLISECOND,
    r"s|secs?|seconds?": SECOND,
    r"mins?|minutes?": 60 * SECOND,
    r"h|hrs?|hours?": 3600 * SECOND,
}

_PROBE = 64
_CLOCK = re.compile(r"(\d{1,6}):(\d\d?):(\d\d?)((?::\d{3}){0,3}|[.,]\d{1,9})", re.ASCII)
_UNREADABLE = "is not a time. Write seconds (2.5), HH:MM:SS or HH:MM:SS:mmm."


def unit_named(word: str) -> int | None:
    """In nanoseconds."""
    return next((n for names, n in UNITS.items() if re.fullmatch(names, word, re.I)), None)


def epoch_unit(cells: pa.Array, where: str) -> int | None:
    """Times far too large for seconds are since 1970, if they then fall in this century."""
    first = cells[:_PROBE]
    numbers = parse_values(first.cast(pa.large_string()))[0]
    if (
        36_000 < numbers[0] < 73_000
        and _are_whole(numbers * 86_400)
        and not _are_whole(numbers * 1e6)
    ):
        raise MutamorphError(
            f"{where}: times such as {numbers[0]} look like a spreadsheet's count of days. Save "
            "them as dates, or set `time_unit` if they are not."
        )
    for name in ("ms", "us", "ns"):
        unit = unit_named(name) or 1
        seconds = numbers * unit / SECOND
        # A finer count since a machine started can be as large, but its steps are then days.
        if FIRST_DATE < seconds[0] < LONGEST_SECONDS and np.diff(seconds).max(initial=0) <= 3600:
            logger.warning(
                f"{where}: times are read as {name} since 1970. `time_unit` confirms it."
            )
            return unit
    return None


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((np.abs(numbers - np.rint(numbers)) < 0.01).all())


def parse_times(cells: pa.Array, refuse: Refusal, clock: bool, unit: int | None) -> np.ndarray:
    """Clock times, or numbers in the unit, which is seconds if there is none."""
    if clock:
        return _parse_clock(cells.cast(pa.large_string()), refuse)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        numbers, texts = cells.cast(pa.float64(), safe=False).to_numpy(), None
    else:
        numbers, texts = parse_values(cells.cast(pa.large_string()))
    if texts is not None:
        raise _unreadable(cells, pc.index(texts.is_valid(), True).as_py(), refuse)
    if unit in (None, SECOND):
        return from_seconds(numbers, refuse)
    times = from_seconds(numbers * unit / SECOND, refuse)
    with suppress(pa.ArrowInvalid):
        # Whole numbers keep more digits than a float has.
        cells[:_PROBE].cast(pa.int64())
        return cells.cast(pa.int64()).to_numpy() * unit
    return times


def from_seconds(seconds: np.ndarray, refuse: Refusal) -> np.ndarray:
    if not (largest := max(seconds.max(), -seconds.min())) <= LONGEST_SECONDS:
        row = int((np.abs(seconds) <= LONGEST_SECONDS).argmin())
        problem = "is out of range. Set `time_unit` if it is not in seconds."
        raise refuse(row, f"time {seconds[row]:g} {problem}")
    if largest < 1e6:
        times = np.rint(seconds * SECOND).astype(np.int64)
    else:
        # A float holds 15 digits, so the last nanoseconds of a large time are noise.
        whole, grid = np.floor(seconds), 10.0 ** np.digitize(np.abs(seconds), [1e6, 1e7, 1e8])
        fraction = np.rint((seconds - whole) * SECOND / grid) * grid
        times = whole.astype(np.int64) * SECOND + fraction.astype(np.int64)
    tied = np.flatnonzero(times[1:] == times[:-1]) + 1
    lost = tied[np.abs(seconds[tied] - seconds[tied - 1]) > 1e-16 + 1e-12 * np.abs(seconds[tied])]
    if len(lost):
        problem = "is less than a nanosecond from the one before. Record time in a larger scale."
        raise refuse(int(lost[0]), f"time {seconds[lost[0]]} {problem}")
    return times


def to_seconds(times: np.ndarray) -> np.ndarray:
    return times / SECOND


def in_unit(times: np.ndarray, unit: int | None) -> np.ndarray:
    """Whole numbers if all are."""
    whole, rest = np.divmod(times, unit or SECOND)
    return times / (unit or SECOND) if rest.any() else whole


def show_time(time: int) -> str:
    return show_seconds(int(time) / SECOND)


def spell_times(times: np.ndarray, like: str, unit: int | None = None) -> pa.Array:
    """In the style of the time `like`, with more digits only where a time needs them."""

    def digits(numbers: np.ndarray, width: int) -> pa.Array:
        return pc.utf8_lpad(pa.array(numbers).cast(pa.large_string()), width, "0")

    if unit not in (None, SECOND) and ":" not in like:
        return pa.array(in_unit(times, unit)).cast(pa.large_string())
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
        width = int(widths[first])
        if not first and (widths == width).all():
            rows: Any = slice(None)
            matrix = characters[offsets[0] : offsets[-1]].reshape(-1, width)
        else:
            rows = np.flatnonzero(pending & (widths == width))
            matrix = sliding_window_view(characters, width)[offsets[rows]]
        weights, lowest, spans = np.array(_places(clock)).T
        # A character below the lowest wraps around, and is then above any span.
        digits = np.subtract(matrix.T, lowest[:, None].astype(np.uint8), order="C")
        fits = (digits <= spans[:, None].astype(np.uint8)).all(axis=0)
        seconds, rest = (
            sum((d * np.uint32(w) for d, w in zip(digits, part, strict=True) if w), np.uint32(0))
            for part in np.divmod(weights, SECOND)
        )
        times[rows] = seconds * np.int64(SECOND) + rest
        pending[rows] = ~fits
    return times


def _places(clock: re.Match[str]) -> list[tuple[int, int, int]]:
    """For each character: its worth in nanoseconds, its lowest code, and the span above that."""
    places = [(0, ord(mark), 0) for mark in clock[0]]
    for field, unit in ((1, 3600), (2, 60), (3, 1)):
        for power, position in enumerate(reversed(range(*clock.span(field)))):
            places[position] = (
                unit * SECOND * 10**power,
                ord("0"),
                5 if field > 1 and power else 9,
            )
    fraction = [position for position in range(*clock.span(4)) if clock[0][position].isdigit()]
    for power, position in enumerate(fraction, 1):
        places[position] = (SECOND // 10**power, ord("0"), 9)
    return places
