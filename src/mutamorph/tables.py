"""Result tables: versioned Parquet for programs, CSV for spreadsheets."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, atomic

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


@dataclass(frozen=True)
class ResultTable:
    """A table and the facts about it. Its rows are in memory, or stay on disk until needed."""

    rows: pa.Table | Path
    notes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: "pd.DataFrame", notes: dict[str, Any] | None = None) -> Self:
        return cls(pa.Table.from_pandas(frame, preserve_index=False), notes or {})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls(Path(path), read_notes(path))

    @classmethod
    def load_if_any(cls, path: StrPath) -> Self | None:
        return cls.load(path) if Path(path).exists() else None

    @cached_property
    def frame(self) -> "pd.DataFrame":
        return read_table(self.rows) if isinstance(self.rows, Path) else self.rows.to_pandas()

    @property
    def schema(self) -> pa.Schema:
        return pq.read_schema(self.rows) if isinstance(self.rows, Path) else self.rows.schema

    def batches(self, size: int = 2**18) -> Iterator[pa.RecordBatch]:
        if isinstance(self.rows, Path):
            with open_table(self.rows) as file:
                yield from file.iter_batches(size)
        else:
            yield from self.rows.combine_chunks().to_batches(size)

    def save(self, path: StrPath) -> None:
        if not isinstance(self.rows, Path):
            write_table(path, self.rows, self.notes)
        elif self.rows != Path(path):
            with atomic(path) as scratch:
                shutil.copyfile(self.rows, scratch)


@contextmanager
def growing_table(
    spill: Path | None,
) -> Iterator[tuple[Callable[[dict[str, Any]], None], Callable[[], ResultTable]]]:
    """Yields a function that appends columns of rows, and one that afterwards gives the table.

    With `spill` the rows stream to that file, so that their number costs no memory. The first
    rows settle the columns' types.
    """
    parts: list[pa.Table] = []
    writers = [] if spill else [parts.append]
    with ExitStack() as stack:

        def append(columns: dict[str, Any]) -> None:
            rows = pa.table(columns)
            if spill and not writers:
                writers.append(stack.enter_context(table_writer(spill, rows.schema)))
            writers[0](rows)

        yield append, lambda: ResultTable(spill or pa.concat_tables(parts))


def write_csv(path: StrPath, table: "pd.DataFrame") -> None:
    with atomic(path) as scratch:
        without_formulas(table).to_csv(scratch, index=False)


def without_formulas(table: "pd.DataFrame") -> "pd.DataFrame":
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[column] = safe[column].astype(object).replace(_FORMULA_START, "'", regex=True)
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA_START, "'", regex=True)
    return safe
