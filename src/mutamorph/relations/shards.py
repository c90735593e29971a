"""The Parquet files of one shard, written a block of sources at a time. It loads no torch.

The manifest has a row for each source and node. The measurements have a row for each distinct
follow-up. They keep the manifest's order, so a row's position says which follow-up it is.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.core.dataset import objects
from mutamorph.core.files import StrPath
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import TASKS
from mutamorph.relations.grids import Block, Measurements, Repeats, Values, distinct_cells
from mutamorph.tables import open_table, read_notes, table_writer

_MANIFEST = pa.schema({"source": pa.int32(), "repeats": pa.int32()})


def write_manifest(path: StrPath, blocks: Iterable[Repeats], nodes: int) -> None:
    """`repeats` says how many nodes earlier the same content stands: 0 for a distinct one."""
    with table_writer(path, _MANIFEST, {"nodes": nodes}, use_dictionary=False) as append:
        for sources, same_as in blocks:
            repeats = np.arange(nodes) - same_as
            append(pa.table([sources.repeat(nodes), repeats.ravel()], schema=_MANIFEST))


def read_manifest(path: StrPath) -> Iterator[Repeats]:
    nodes = read_notes(path)["nodes"]
    for block in _row_groups(path):
        repeats = block["repeats"].to_numpy().reshape(-1, nodes)
        sources = block["source"].to_numpy()[::nodes].astype(np.int64)
        yield Repeats(sources, np.arange(nodes) - repeats)


def count_passes(manifest: StrPath) -> int:
    return sum(int(distinct_cells(same_as).sum()) for _, same_as in read_manifest(manifest))


def write_measurements(path: StrPath, blocks: Iterable[Values], notes: dict[str, Any]) -> None:
    blocks = iter(blocks)
    first = next(blocks, {"score": np.zeros(0, np.float32)})
    floats = [name for name, values in first.items() if values.dtype.kind == "f"]
    options = {"use_dictionary": not floats, "use_byte_stream_split": bool(floats)}
    tables = (_as_table(values, notes) for values in chain([first], blocks))
    with table_writer(path, (table := next(tables)).schema, notes, **options) as append:
        append(table)
        for table in tables:
            append(table)


def load_measurements(files: Any, predictions: Sequence[StrPath] | None = None) -> Measurements:
    """From a job's lists `manifests`, `predictions` and `scores`, of which the last may be empty.

    The blocks are read anew at each pass over them.
    """
    predictions = predictions or files["predictions"]
    notes, scores = read_notes(predictions[0]), list(files["scores"])
    task = TASKS[notes["task"]]
    shards = _Shards(list(zip_longest(files["manifests"], predictions, scores)), task)
    return Measurements(task, notes["classes"], shards, bool(scores))


@dataclass(frozen=True)
class _Shards:
    files: list[tuple[StrPath, StrPath, StrPath | None]]
    task: Task

    def __iter__(self) -> Iterator[Block]:
        for manifest, *paths in self.files:
            groups = [_row_groups(path) for path in paths if path]
            for sources, same_as in read_manifest(manifest):
                count = int(distinct_cells(same_as).sum())
                parts = [_as_values(_next_block(own, count), self.task) for own in groups]
                yield Block(sources, same_as, dict(ChainMap(*parts)))


def _as_table(values: Values, notes: dict[str, Any]) -> pa.Table:
    def column(own: np.ndarray) -> Any:
        if own.dtype == object:
            return TASKS[notes["task"]].as_column(own)
        is_flat = own.ndim == 1
        return own if is_flat else pa.FixedSizeListArray.from_arrays(own.ravel(), own.shape[1])

    return pa.table({name: column(own) for name, own in values.items()})


def _as_values(table: pa.Table, task: Task) -> Values:
    values = {}
    for name, column in zip(table.column_names, table.combine_chunks().columns, strict=True):
        is_vector = pa.types.is_fixed_size_list(column.type)
        flat = (column.chunk(0).flatten() if is_vector else column).to_numpy(zero_copy_only=False)
        if pa.types.is_struct(column.type):
            flat = objects([task.restored(one, 0) for one in flat])
        values[name] = flat.reshape(len(table), -1) if is_vector else flat
    return values


def _next_block(groups: Iterator[pa.Table], rows: int) -> pa.Table:
    """A block starts a row group, but Parquet may have cut it into several."""
    parts = [next(groups)]
    while sum(map(len, parts)) < rows:
        parts.append(next(groups))
    return pa.concat_tables(parts)


def _row_groups(path: StrPath) -> Iterator[pa.Table]:
    with open_table(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, use_threads=False)
