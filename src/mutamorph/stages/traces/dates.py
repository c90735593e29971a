"""Dates with a time of day, as nanoseconds since 1970."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mutamorph.stages.traces.values import Refusal

DATE = re.compile(r"(\d{1,4})([./ -])(\d\d?|[A-Za-z]{3})\2(\d{1,4})(?![\d.])")
_CLOCK = re.compile(r"(\D+)\d\d?:\d\d(:\d\d)?( ?[AP]M)?( ?(?:Z|[+-]\d\d:?\d\d))?", re.IGNORECASE)
_REMEDY = "Set `time_format`, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %I:%M:%S %p'."


def parse_dates(cells: pa.Array, refuse: Refusal, written: str | None) -> np.ndarray:
    """Without a format, the style or the dates themselves must tell day from month."""
    for zone in () if written else (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("ns", zone))
            return cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
    whole, fractions = (cells, 0) if written and "%f" in written else _split_fractions(cells)
    formats = [written] if written else _formats(whole[0].as_py())
    if not formats:
        raise refuse(0, f"{cells[0].as_py()!r:.60} is a date in an unknown style. {_REMEDY}")
    try:
        readings = [_read(whole, style) for style in formats]
    except ValueError as error:
        raise refuse(0, f"`time_format` cannot be used: {error}. {_REMEDY}") from None
    readings.sort(key=lambda times: np.isnat(times).sum())
    if np.isnat(readings[0]).any():
        row = int(np.isnat(readings[0]).argmax())
        problem = f"does not fit {written!r}" if written else "is no date like the others"
        raise refuse(row, f"{cells[row].as_py()!r:.60} {problem}. {_REMEDY}")
    if not np.isnat(readings[-1]).any() and (differs := readings[0] != readings[-1]).any():
        row = int(differs.argmax())
        raise refuse(
            row, f"'{cells[row]}' is ambiguous: the day or the month may come first. {_REMEDY}"
        )
    return readings[0].view(np.int64) + fractions


def _read(cells: pa.Array, style: str) -> np.ndarray:
    times = pd.to_datetime(cells.to_pandas(), format=style, errors="coerce", utc=True)
    times = times.where(times.dt.year.between(1850, 2090))
    return times.dt.tz_localize(None).to_numpy("datetime64[ns]")


def _split_fractions(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Tools leave out a fraction of 0, so no one format would fit every row."""
    pattern = r"(?P<before>\d:\d\d:\d\d)[.,:](?P<digits>\d{1,9})"
    digits = pc.fill_null(pc.struct_field(pc.extract_regex(cells, pattern), "digits"), "")
    nanoseconds = pc.utf8_rpad(digits, 9, "0").cast(pa.int64()).to_numpy()
    whole = pc.replace_substring_regex(cells, pattern, r"\1")
    return pc.replace_substring_regex(whole, r"\pZ+", " "), nanoseconds


def _formats(cell: str) -> list[str]:
    date = DATE.match(cell)
    clock = date and _CLOCK.fullmatch(cell, date.end())
    if not date or not (clock or date.end() == len(cell)):
        return []
    time = ""
    if clock:
        time = clock[1] + ("%I:%M" if clock[3] else "%H:%M") + ":%S" * bool(clock[2])
        time += re.sub(r"\S+", "%p", clock[3] or "") + re.sub(r"\S+", "%z", clock[4] or "")
    month, year = "%m" if date[3].isdigit() else "%b", "%Y" if len(date[4]) == 4 else "%y"
    orders = [("%d", month, year)]
    if len(date[1]) == 4:
        orders = [("%Y", month, "%d")]
    elif date[2] != "." and month == "%m":
        orders.append((month, "%d", year))
    return [date[2].join(order) + time for order in orders]
