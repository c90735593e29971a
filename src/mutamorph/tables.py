"""Result tables: versioned Parquet for programs, CSV for spreadsheets."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from mutamorph.errors import MutamorphError
from mutamorph.files import StrPath, atomic

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_VERSION_KEY = b"mutamorph.format_version"
_NOTES_KEY = b"mutamorph.notes"
_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


@contextmanager
def table_writer(
    path: StrPath, schema: pa.Schema, notes: Mapping[str, Any] | None = None, **options: Any
) -> Iterator[Callable[[pa.Table], None]]:
    """Yields a function that appends rows. `notes` are facts about the whole table, as JSON."""
    stamped = schema.with_metadata(
        {_VERSION_KEY: str(FORMAT_VERSION), _NOTES_KEY: json.dumps(dict(notes or {}))}
    )
    with (
        atomic(path) as scratch,
        pq.ParquetWriter(scratch, stamped, compression="zstd", **options) as writer,
    ):
        yield writer.write_table


def write_table(
    path: StrPath,
    table: "pd.DataFrame | pa.Table",
    notes: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    if not isinstance(table, pa.Table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    with table_writer(path, table.schema, notes, **options) as append:
        append(table)


def open_table(path: StrPath) -> pq.ParquetFile:
    """A table too large to read at once, after the version check."""
    file = pq.ParquetFile(path)
    version = int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 0))
    if version != FORMAT_VERSION:
        raise MutamorphError(
            f"{path} has format version {version}, and this mutamorph reads {FORMAT_VERSION}. "
            "Upgrade mutamorph, or delete the file to build it again."
        )
    return file


def read_table(path: StrPath, columns: list[str] | None = None) -> "pd.DataFrame":
    with open_table(path) as file:
        return file.read(columns).to_pandas()


def read_notes(path: StrPath) -> dict[str, Any]:
    with open_table(path) as file:
        return json.loads(file.schema_arrow.metadata[_NOTES_KEY])


def write_csv(path: StrPath, table: "pd.DataFrame") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[column] = safe[column].astype(object).replace(_FORMULA_START, "'", regex=True)
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA_START, "'", regex=True)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False)
