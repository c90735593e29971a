"""Tables as people save them: CSV or TSV (also gzipped), JSON Lines and Parquet."""

import csv
import gzip
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.files import StrPath

# A tie goes to the first, because commas also occur inside numbers and sentences.
_SEPARATORS = "\t;,"
_SAMPLE_LINES = 200
_LONGEST_ROW = 2**22
_NUMBER = (
    r"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?$"
)


class _Layout(NamedTuple):
    separator: str
    first_line: int
    """Of the header, or of the data if there is none. Counted from 0."""
    width: int


def read_delimited(
    path: StrPath, *, columns: Sequence[str] = (), encoding: str = "utf-8-sig", header: bool = True
) -> pd.DataFrame:
    """Every cell as a trimmed string ("" if empty), indexed by line number (Parquet: row, from 1).

    `columns` must be present, in any letter case, and come back as spelt here. Without a header,
    they name the first columns, and the others are called by their position: 0, 1, ...
    """
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods"):
        raise MutamorphError(f"{path} is a workbook. Save the sheet as CSV UTF-8.")
    if is_parquet(path):
        table = as_text(read_parquet(path), path)
    elif suffix in (".jsonl", ".ndjson"):
        table = _read_json_lines(read_text(path, encoding), path)
    else:
        table = _read_separated(path, encoding, columns, header)
    filled = (table != "").any(axis="columns")
    return _name_columns(table if filled.all() else table[filled], columns, path)


def numbers(table: pd.DataFrame, column: Any, path: StrPath) -> np.ndarray:
    """A column as finite floats. A decimal comma counts if no other reading fits the column."""
    cells = pa.array(table[column].astype("string[pyarrow]").fillna(""))

    def refusal(suspects: np.ndarray, problem: str) -> MutamorphError:
        row = int(suspects.argmax())
        place = f"{path}, line {table.index[row]}"
        return MutamorphError(f"{place}: {cells[row].as_py()!r:.60} in column '{column}' {problem}")

    try:
        values = np.array(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        if (percents := np.array(pc.match_substring(cells, "%"))).any():
            problem = "has two readings. Write 9% as 9 or as 0.09, whichever is meant."
            raise refusal(percents, problem) from None
        plain = _without_currency(cells)
        point, comma = _read_numbers(plain, ".", ","), _read_numbers(plain, ",", ".")
        if not np.isnan(point + comma).any() and (point != comma).any():
            problem = "has two readings. Write a decimal point and no thousands mark."
            raise refusal(point != comma, problem) from None
        values = comma if np.isnan(comma).sum() < np.isnan(point).sum() else point
    if not np.isfinite(values).all():
        raise refusal(~np.isfinite(values), "is not a number like the others. Write it as 1234.5.")
    return values


def read_text(path: StrPath, encoding: str = "utf-8-sig") -> str:
    """A text file, gzipped or not, with every line end as a newline."""
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            text: str = stream.read()
    except (OSError, EOFError, LookupError) as error:
        raise MutamorphError(f"{path} cannot be read: {error}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        name = encoding.removesuffix("-sig").upper()
        raise MutamorphError(f"{path} is not {name} text. Save it in that encoding.")
    return text


def is_parquet(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".parquet", ".pq")


def read_parquet(path: StrPath) -> pa.Table:
    """With the columns' own types."""
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (OSError, pa.ArrowException) as error:
        raise MutamorphError(f"{path} cannot be read as Parquet: {error!s:.200}") from None


def as_text(table: pa.Table, path: StrPath) -> pd.DataFrame:
    """A typed table as `read_delimited` gives it."""
    try:
        cells = [
            _as_json(c.to_pylist()) if pa.types.is_nested(c.type) else c.cast(pa.large_string())
            for c in table.columns
        ]
    except pa.ArrowException:
        raise MutamorphError(f"{path} has a column of raw bytes. Save it without that.") from None
    return _frame(cells, table.column_names, np.arange(len(table)) + 1)


def match_columns(names: list[Any], columns: Sequence[str], path: StrPath) -> list[Any]:
    """A table's column names, with the required `columns` in the caller's spelling."""
    spelling = {_key(name): name for name in columns if name not in names}
    names = [spelling.get(_key(name), name) for name in names]
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise MutamorphError(
            f"{path} has two columns named '{repeated[0]}'. Rename one, or add a header row if "
            "it has none."
        )
    if missing := [name for name in columns if name not in names]:
        raise MutamorphError(
            f"{path} has no column '{missing[0]}', only {some(names, 12):.300}. "
            "Name the columns in a header row."
        )
    return names


def _without_currency(cells: pa.Array) -> pa.Array:
    """Only the first symbol goes, so that a column of two currencies is still refused."""
    priced = cells.filter(pc.match_substring_regex(cells, r"\p{Sc}"))
    if not len(priced):
        return cells
    symbol = next(sign for sign in priced[0].as_py() if unicodedata.category(sign) == "Sc")
    pattern = rf"^([-+\x{{2212}}]?)\Q{symbol}\E\pZ?|\pZ?\Q{symbol}\E$"
    return pc.replace_substring_regex(cells, pattern, r"\1")


def _read_numbers(cells: pa.Array, point: str, group: str) -> np.ndarray:
    """NaN where a cell is no number in this way of writing them."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.replace_substring_regex(cells, "[\xa0\u2009\u202f'\u2019]", " ")
    fits = pc.match_substring_regex(cells, _NUMBER.format(point=point, group=group))
    plain = pc.replace_substring(pc.replace_substring_regex(cells, f"[{group} +]", ""), point, ".")
    return np.array(pc.if_else(fits, plain, "nan").cast(pa.float64()))


def _frame(cells: list[Any], names: Sequence[Any], lines: np.ndarray) -> pd.DataFrame:
    def trim(chunk: pa.Array) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(pc.fill_null(chunk, ""))
        # Keeping the original, if nothing changed, spares a second copy of a large table.
        return chunk if trimmed.equals(chunk) else trimmed

    chunks = ([c] if isinstance(c, pa.Array) else c.chunks for c in cells)
    trimmed = [pa.chunked_array(list(map(trim, parts)), pa.large_string()) for parts in chunks]
    table = pd.DataFrame({i: pd.arrays.ArrowStringArray(c) for i, c in enumerate(trimmed)})
    return table.reindex(range(len(lines))).set_axis(lines).set_axis(names, axis="columns")


def _as_json(values: Sequence[Any]) -> pa.Array:
    def text(value: Any) -> str | None:
        plain = value is None or isinstance(value, str)
        return value if plain else json.dumps(value, ensure_ascii=False, default=str)

    return pa.array([text(value) for value in values], pa.large_string())


def _read_json_lines(text: str, path: StrPath) -> pd.DataFrame:
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            rows[number] = json.loads(line.strip() or "{}")
        except (ValueError, RecursionError):
            rows[number] = None
        if not isinstance(rows[number], dict):
            raise MutamorphError(
                f'{path}, line {number}: not a JSON object. Write one {{"key": value}} a line.'
            )
    names = list({name: None for row in rows.values() for name in row})
    try:
        cells = [_as_json([row.get(name) for row in rows.values()]) for name in names]
    except UnicodeError:
        raise MutamorphError(f"{path} holds half of a \\u escape pair. Remove it.") from None
    return _frame(cells, names, np.array(list(rows)))


def _read_separated(
    path: StrPath, encoding: str, columns: Sequence[str], header: bool
) -> pd.DataFrame:
    text = read_text(path, encoding)
    head = re.match(rf"(?:.*\n?){{0,{_SAMPLE_LINES}}}", text)
    assert head
    sample = head[0].split("\n")
    separators = _SEPARATORS
    if declared := re.fullmatch(r'"?sep=([\t -~])"?[\s,;]*', sample[0], re.IGNORECASE):
        separators, sample[0] = declared[1], ""
    layout = _find_layout(sample, separators, columns if header else (), header)
    if layout is None:
        raise MutamorphError(f"{path} is empty. Add its rows, or name another file.")
    start = sum(len(line) + 1 for line in head[0].split("\n")[: layout.first_line])
    data = (text if text.endswith("\n") else text + "\n")[start:].encode()
    del text, head
    try:
        table = _read_rows(data, layout, path)
    except (pa.ArrowInvalid, csv.Error):
        raise MutamorphError(
            f"{path} has a row too long to read. Save it as JSON Lines or Parquet."
        ) from None
    if not header:
        return table.set_axis([*columns, *table.columns[len(columns) :]][: layout.width], axis=1)
    return table.iloc[1:].set_axis(list(table.iloc[0]), axis="columns")


def _find_layout(
    sample: list[str], separators: str, columns: Sequence[str], header: bool
) -> _Layout | None:
    wanted = {_key(name) for name in columns}
    named: list[_Layout] = []
    regular = []
    rows: dict[int, list[str]] = {}
    for separator in separators:
        split = (next(csv.reader([line[:100_000]], delimiter=separator), []) for line in sample)
        rows = {line: row for line, row in enumerate(split) if "".join(row).strip()}
        if not rows:
            return None
        named += islice(
            (
                _Layout(separator, line, len(row))
                for line, row in rows.items()
                if wanted and wanted <= set(map(_key, row))
            ),
            1,
        )
        widths = Counter(map(len, rows.values()))
        width = max(widths, key=lambda width: (widths[width], width > 1))
        if width > 1:
            first = _below_title(rows, width) if header else min(rows)
            regular.append((widths[width], _Layout(separator, first, max(len(rows[first]), width))))
    if named:
        return min(named, key=lambda layout: (layout.first_line, -layout.width))
    if regular:
        return max(regular, key=lambda pair: pair[0])[1]
    return _Layout(separators[0], min(rows), len(sample[min(rows)].split(separators[0])))


def _below_title(rows: dict[int, list[str]], width: int) -> int:
    """A title is narrower than the table, or fills the first cell alone. Numbers are no header."""
    for line, row in rows.items():
        if len(row) >= width and "".join(row[1:]).strip():
            return line if re.search(r"[^\W\d]", "".join(row)) else min(rows)
    return min(rows)


def _read_rows(data: bytes, layout: _Layout, path: StrPath) -> pd.DataFrame:
    if layout.separator in ",;" and f'{layout.separator} "'.encode() in data:
        # In `a, "b"` the quotes are meant as quotes. Whole cells match, so their insides stay.
        cell = rf'(^|[{layout.separator}\n]) *("[^"]*(?:""[^"]*)*")'
        data = re.sub(cell.encode(), rb"\1\2", data)
    quoted = b'"' in data and _quotes_pair_up(data, layout, path)
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(layout.width)]
    cells = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_LONGEST_ROW),
        arrow_csv.ParseOptions(
            delimiter=layout.separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    # Rows with more or fewer cells than the header go back in their place, padded.
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    rows = list(csv.reader(ragged.values(), delimiter=layout.separator, quoting=quoting))
    if rows:
        padded = [[row[i] if i < len(row) else "" for row in rows] for i in range(layout.width)]
        positions = [*np.delete(np.arange(len(cells) + len(rows)), list(ragged)), *ragged]
        cells = pa.concat_tables([cells, pa.table(padded, schema=cells.schema)])
        cells = cells.take(np.argsort(positions))
    heights = np.ones(len(cells), np.int64)
    if quoted:
        heights += sum(pc.count_substring(column, "\n").to_numpy() for column in cells.columns)
    lines = layout.first_line + 1 + np.cumsum(heights) - heights
    for position, row in zip(ragged, rows, strict=True):
        if "".join(row[layout.width :]).strip():
            raise MutamorphError(
                f"{path}, line {lines[position]}: {len(row)} cells where the table has "
                f"{layout.width}. Put a cell that holds {layout.separator!r} in double quotes."
            )
    return _frame(cells.columns, range(layout.width), lines)


def _quotes_pair_up(data: bytes, layout: _Layout, path: StrPath) -> bool:
    """A stray quote would swallow rows. It is plain text in a tab-separated file, else an error."""
    ends = rf"\x{ord(layout.separator):02x}\n"
    pattern = rf'^(?:(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)[{ends}])*$'
    if pc.match_substring_regex(pa.scalar(data, pa.large_binary()), pattern).as_py():
        return True
    if layout.separator == "\t":
        return False
    reader = csv.reader(io.StringIO(data.decode()), delimiter=layout.separator, strict=True)
    complete = 0
    try:
        for _ in reader:
            complete = reader.line_num
    except csv.Error:
        pass
    raise MutamorphError(
        f"{path}, line {layout.first_line + complete + 1}: a double quote is not closed at the end "
        'of its cell. Quote the whole cell, and write a quote inside it as "".'
    )


def _key(name: Any) -> str:
    return str(name).strip().casefold()


def _name_columns(table: pd.DataFrame, columns: Sequence[str], path: StrPath) -> pd.DataFrame:
    kept = [i for i, name in enumerate(table) if name != "" or (table.iloc[:, i] != "").any()]
    names = [f"column {i + 1}" if table.columns[i] == "" else table.columns[i] for i in kept]
    return table.iloc[:, kept].set_axis(match_columns(names, columns, path), axis="columns")
