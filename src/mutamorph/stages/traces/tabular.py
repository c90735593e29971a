"""A whole run in one CSV or Parquet table: a time column, and a column for each port."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.core.delimited import (
    is_parquet,
    match_columns,
    numbers,
    read_delimited,
    read_parquet,
    read_text,
)
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.dates import DATE, parse_dates
from mutamorph.stages.traces.ports import Port, read_values, refusal, require_sorted, warn_of_strays
from mutamorph.stages.traces.times import UNITS, epoch_unit, parse_times, unit_named
from mutamorph.stages.traces.values import Refusal, parse_values

logger = logging.getLogger(__name__)
_UNIT = rf" *[(\[](?:in )?([^()\[\]\n]{{1,30}})[)\]]|[ _/]+(?:in[ _])?({'|'.join(UNITS)})\b"
_HEAD = 2**16


class TimeColumn(NamedTuple):
    name: str = "time"
    """With or without the unit that its heading gives."""
    unit: int | None = None
    format: str | None = None


class TimedTable(NamedTuple):
    ports: dict[str, Port]
    time: TimeColumn
    """As the table turned out to have it."""


def read_run_table(
    source: pd.DataFrame | StrPath,
    time: TimeColumn = TimeColumn(),  # noqa: B008
    columns: Mapping[str, str] = {},
    multival: bool = False,
) -> TimedTable:
    """`columns` maps `in:NAME` and `out:NAME` to columns. An empty cell is no record.

    Without `columns`, a column is both an input and an output, unless it is headed `in:NAME` or
    `out:NAME`.
    """
    path = "the table" if isinstance(source, pd.DataFrame) else source
    table, lines, heading = _read(source, path, time.name, list(columns.values()))
    named = re.fullmatch(rf".*?(?:{_UNIT})", heading, re.IGNORECASE)
    written = [named[1] or named[2]] if named else []
    while len(table) and (unit := _unit_in_first_row(table, heading)) is not None:
        table, lines, written = table[1:], lines[1:], [*written, unit]
    if not len(table):
        raise MutamorphError(f"{path} has no rows. Record the run, or name another file.")
    refuse = partial(refusal, path, lines)
    cells = table[heading].combine_chunks() if time.format else _column(table, heading, lines, path)
    table = table if heading in columns.values() else table.drop_columns(heading)
    # Arrow keeps freed memory for itself, where NumPy cannot use it.
    pa.default_memory_pool().release_unused()
    times, unit_found = _times(cells, time, written, refuse, path)
    require_sorted(times, refuse, times[0])
    pa.default_memory_pool().release_unused()
    if repeated := np.count_nonzero(times[1:] == times[:-1]):
        logger.warning(
            f"{path}: {repeated:,} row(s) repeat the time above. Only the last value counts."
        )
    every_column = not columns
    columns = columns or {
        port: name
        for name in table.column_names
        for port in ([name] if re.match("(in|out):", name) else [f"in:{name}", f"out:{name}"])
    }
    ports = {}
    for name in dict.fromkeys(columns.values()):
        cells = _column(table, name, lines, path)
        table = table.drop_columns(name)  # Frees its text for the next column's numbers.
        if every_column and cells.null_count == len(cells):
            continue
        filled = np.asarray(cells.is_valid()) if cells.null_count else slice(None)
        if cells.null_count == len(cells):
            raise MutamorphError(f"{path}: column '{name}' is empty. Record it, or leave it out.")
        is_full, cells = not cells.null_count, cells.drop_null()
        if pa.types.is_large_string(cells.type):
            values, texts = read_values(cells, partial(refusal, path, lines[filled]), multival)
        else:
            values, texts = cells.cast(pa.float64(), safe=False).to_numpy(), None
        chunks = None if texts is None else pa.chunked_array([texts])
        port = Port(times if is_full else times[filled], values, chunks, is_full)
        warn_of_strays(port, f"{path}, column '{name}'")
        ports[name] = port.latest() if repeated else port
    found = {port: ports[name] for port, name in columns.items() if name in ports}
    return TimedTable(found, time._replace(name=heading, unit=unit_found))


def without_unit(heading: str) -> str:
    return re.sub(rf"(?i)(?:{_UNIT})$", "", heading)


def _read(
    source: object, path: StrPath, time: str, required: list[str]
) -> tuple[pa.Table, np.ndarray, str]:
    """The table, its line numbers, and the heading of its times."""
    with_unit = rf"{re.escape(time)}(?:{_UNIT})"
    if isinstance(source, pd.DataFrame) or is_parquet(path):
        table = (
            _from_frame(source, time) if isinstance(source, pd.DataFrame) else read_parquet(path)
        )
        names = table.column_names
        if time.casefold() not in map(str.casefold, names):
            time = next((name for name in names if re.fullmatch(with_unit, name, re.I)), time)
        names = match_columns(names, [time, *required], path)
        return table.rename_columns(names), np.arange(len(table)) + 1, time
    try:
        frame = read_delimited(path, columns=[time, *required])
    except MutamorphError:
        cell = rf'(?im)(?:^|[,;\t"]) *({with_unit}) *(?:$|[,;\t"])'
        if not (heading := re.search(cell, read_text(path)[:_HEAD])):
            raise
        frame = read_delimited(path, columns=[time := heading[1], *required])
    return pa.table({name: pa.array(frame[name]) for name in frame}), frame.index.to_numpy(), time


def _from_frame(frame: pd.DataFrame, time: str) -> pa.Table:
    """An index that has a name, or holds times, is a column too."""
    if frame.index.dtype.kind in "mM" and time not in frame:
        frame = frame.rename_axis(time)
    if frame.index.name is not None and frame.index.name not in frame:
        frame = frame.reset_index()
    columns = (c.astype("string") if c.dtype == object else c for _, c in frame.items())
    return pa.table(list(map(pa.array, columns)), names=list(map(str, frame.columns)))


def _unit_in_first_row(table: pa.Table, heading: str) -> str | None:
    """What a units row says of the time. None if the row is data."""
    unit = table[heading][0].as_py()
    if unit is not None and (not isinstance(unit, str) or re.search(r"\d", unit)):
        return None
    unit = (unit or "").strip("()[] ")
    if unit_named(unit):
        return unit
    first, last = (
        pa.array([str(column[row]) for column in table.columns], pa.large_string())
        for row in (0, -1)
    )
    has_numbers = [np.isfinite(parse_values(row)[0]).sum() for row in (first, last)]
    # Without a known unit, only words above columns of numbers make it one.
    return unit if has_numbers[0] == 0 and (unit or has_numbers[1] > 1) else None


def _column(table: pa.Table, name: str, lines: np.ndarray, path: StrPath) -> pa.Array:
    """Numbers and times keep their type, all else is text, and an empty cell is null."""
    cells = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
    kind = cells.type
    if pa.types.is_float32(kind):
        # Widened directly, 0.1 would become 0.10000000149 and equal no 0.1 in a rule.
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return cells
    try:
        cells = cells.cast(pa.large_string())
    except pa.ArrowException:
        problem = f"holds {kind}, not numbers or text. List the ports' columns without it."
        raise MutamorphError(f"{path}: column '{name}' {problem}") from None
    with suppress(pa.ArrowInvalid):
        # A cast pays for every cell that fails, so a few cells are tried first.
        if np.abs(cells[:64].cast(pa.float64()).to_numpy(zero_copy_only=False)).max() < 2**53:
            return cells.cast(pa.float64())
    filled = np.asarray(pc.fill_null(pc.not_equal(cells, ""), False))
    # Not `if_else`, which garbles a slice of texts in older versions of Arrow.
    cells = cells if filled.all() else cells.take(pa.array(np.arange(len(cells)), mask=~filled))
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        return cells
    if not pc.all(pc.match_substring_regex(cells, r"^\W?[\d.,\pZ]+([eE][+-]?\d+)?$")).as_py():
        return cells
    values = np.zeros(len(cells))
    frame = pa.table({name: cells.drop_null()}).to_pandas().set_axis(lines[filled])
    values[filled] = numbers(frame, name, path)
    return pa.array(values, mask=~filled)


def _times(
    cells: pa.Array, time: TimeColumn, written: list[str], refuse: Refusal, path: StrPath
) -> tuple[np.ndarray, int | None]:
    """The times, and the unit of those that are plain numbers. `written` is what the table says."""
    if cells.null_count:
        raise refuse(pc.index(cells.is_null(), True).as_py(), "the time is missing. Fill it in.")
    if pa.types.is_temporal(cells.type):
        kind = pa.duration if pa.types.is_duration(cells.type) else pa.timestamp
        kind = pa.time64 if pa.types.is_time(cells.type) else kind
        return cells.cast(kind("ns")).cast(pa.int64()).to_numpy(), None
    first = str(cells[0])
    if time.format or DATE.match(first) or re.search(r"\s.*:|:.*\s", first):
        return parse_dates(cells.cast(pa.large_string()), refuse, time.format), None
    if ":" in first:
        return parse_times(cells, refuse, True, None), None
    written = [word for word in written if word.strip("-")]
    units = {*map(unit_named, written), time.unit} - {None}
    if len(units) > 1 or (written and not units):
        problem = "which is not the `time_unit` that is set" if units else "which is no known unit"
        raise MutamorphError(
            f"{path}: its times are in '{written[0]}', {problem}. Correct the table, or set "
            "`time_unit` to ns, us, ms, s, min or h."
        )
    unit = units.pop() if units else epoch_unit(cells, str(path))
    return parse_times(cells, refuse, False, unit), unit
