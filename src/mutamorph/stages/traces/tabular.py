"""A whole run in one CSV or Parquet table: a time column, and a column for each port."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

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
)
from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath
from mutamorph.stages.traces.ports import Port, read_values, refusal, require_sorted, warn_of_strays
from mutamorph.stages.traces.times import from_seconds, parse_times
from mutamorph.stages.traces.values import Refusal


def read_table_ports(
    source: pd.DataFrame | StrPath,
    time: str = "time",
    columns: Mapping[str, str] = {},
    multival: bool = False,
) -> dict[str, Port]:
    """`columns` maps `in:NAME` and `out:NAME` to columns. An empty cell is no record.

    Without `columns`, a column is both an input and an output, unless it is headed `in:NAME` or
    `out:NAME`.
    """
    path = "the table" if isinstance(source, pd.DataFrame) else source
    table, lines = _read(source, path, [time, *columns.values()])
    if not len(table):
        raise MutamorphError(f"{path} has no rows. Record the run, or name another file.")
    refuse = partial(refusal, path, lines)
    cells = _column(table, time, lines, path)
    table = table if time in columns.values() else table.drop_columns(time)
    # Arrow keeps freed memory for itself, where NumPy cannot use it.
    pa.default_memory_pool().release_unused()
    times = _times(cells, refuse)
    require_sorted(times, refuse, times[0])
    pa.default_memory_pool().release_unused()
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
        cells = cells.drop_null()
        if pa.types.is_large_string(cells.type):
            values, texts = read_values(cells, partial(refusal, path, lines[filled]), multival)
        else:
            values, texts = cells.cast(pa.float64(), safe=False).to_numpy(), None
        port = Port(times[filled], values, None if texts is None else pa.chunked_array([texts]))
        warn_of_strays(port, f"{path}, column '{name}'")
        ports[name] = port.latest()
    return {port: ports[name] for port, name in columns.items() if name in ports}


def _read(source: object, path: StrPath, required: list[str]) -> tuple[pa.Table, np.ndarray]:
    if isinstance(source, pd.DataFrame) or is_parquet(path):
        table = pa.table(source) if isinstance(source, pd.DataFrame) else read_parquet(path)
        names = match_columns(table.column_names, required, path)
        return table.rename_columns(names), np.arange(len(table)) + 1
    frame = read_delimited(path, columns=required)
    return pa.table({name: pa.array(frame[name]) for name in frame}), frame.index.to_numpy()


def _column(table: pa.Table, name: str, lines: np.ndarray, path: StrPath) -> pa.Array:
    """Numbers and times keep their type, all else is text, and an empty cell is null."""
    cells = table[name].combine_chunks()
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
    filled = np.asarray(pc.fill_null(pc.not_equal(cells, ""), False))
    cells = cells if filled.all() else pc.if_else(filled, cells, None)
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        return cells
    if not pc.all(pc.match_substring_regex(cells, r"^\W?[\d.,\pZ]+([eE][+-]?\d+)?$")).as_py():
        return cells
    values = np.zeros(len(cells))
    frame = pa.table({name: cells.drop_null()}).to_pandas().set_axis(lines[filled])
    values[filled] = numbers(frame, name, path)
    return pa.array(values, mask=~filled)


def _times(cells: pa.Array, refuse: Refusal) -> np.ndarray:
    if cells.null_count:
        raise refuse(pc.index(cells.is_null(), True).as_py(), "the time is missing. Fill it in.")
    if pa.types.is_large_string(cells.type) and re.match(r"\d{4}-\d\d-\d\d", cells[0].as_py()):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
    if pa.types.is_large_string(cells.type):
        return parse_times(cells, refuse, clock=":" in cells[0].as_py())
    if pa.types.is_temporal(cells.type):
        unit = pa.duration if pa.types.is_duration(cells.type) else pa.timestamp
        unit = pa.time64 if pa.types.is_time(cells.type) else unit
        return cells.cast(unit("ns")).cast(pa.int64()).to_numpy()
    return from_seconds(cells.cast(pa.float64(), safe=False).to_numpy(), refuse)
