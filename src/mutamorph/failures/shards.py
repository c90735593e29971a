"""The Parquet files of one shard, written a block of sources at a time. It loads no torch.

The manifest has a row for each source and node. The measurements have a row for each distinct
follow-up, in the manifest's order, and so need no key.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from mutamorph.files import StrPath
from mutamorph.tables import open_table, read_notes, table_writer

_MANIFEST = pa.schema({"source": pa.int32(), "repeats": pa.int32()})


def distinct_cells(same_as: np.ndarray) -> np.ndarray:
    return same_as == np.arange(same_as.shape[1])


def spread(grid: np.ndarray, same_as: np.ndarray) -> np.ndarray:
    """Copies each distinct cell's value to the cells that repeat it."""
    return grid[np.arange(len(grid))[:, None], same_as]


def write_manifest(
    path: StrPath, blocks: Iterable[tuple[np.ndarray, np.ndarray]], nodes: int
) -> None:
    """`repeats` says how many nodes earlier the same content stands: 0 for a distinct one."""
    with table_writer(path, _MANIFEST, {"nodes": nodes}, use_dictionary=False) as append:
        for sources, same_as in blocks:
            repeats = np.arange(nodes) - same_as
            append(pa.table([sources.repeat(nodes), repeats.ravel()], schema=_MANIFEST))


def read_manifest(path: StrPath) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields `(sources, same_as)`."""
    nodes = read_notes(path)["nodes"]
    for block in _row_groups(path):
        repeats = block["repeats"].to_numpy().reshape(-1, nodes)
        yield block["source"].to_numpy()[::nodes].astype(np.int64), np.arange(nodes) - repeats


def write_measurements(
    path: StrPath, column: str, blocks: Iterable[np.ndarray], notes: dict[str, Any]
) -> None:
    """A vector a follow-up is stored flat, with its shape in the notes."""
    blocks = iter(blocks)
    first = next(blocks, np.zeros(0, np.float32))
    schema = pa.schema({column: pa.from_numpy_dtype(first.dtype)})
    is_float = first.dtype.kind == "f"
    options = {"use_dictionary": not is_float, "use_byte_stream_split": is_float}
    with table_writer(path, schema, notes | {"shape": first.shape[1:]}, **options) as append:
        for values in chain([first] if len(first) else [], blocks):
            append(pa.table([values.ravel()], schema=schema))


def read_grids(manifest: StrPath, path: StrPath) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields `(sources, grid)`, with a value in every cell."""
    shape, groups = read_notes(path)["shape"], _row_groups(path)
    for sources, same_as in read_manifest(manifest):
        positions = distinct_cells(same_as).cumsum().reshape(same_as.shape) - 1
        block = _next_block(groups, (positions.max() + 1) * prod(shape))
        yield sources, block[0].to_numpy().reshape(-1, *shape)[spread(positions, same_as)]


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
