"""Rebuilds a shard's distinct follow-ups and stores what a network makes of each."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from mutamorph.failures.shards import distinct_cells, read_manifest, write_measurements
from mutamorph.files import StrPath
from mutamorph.progress import progress
from mutamorph.relations.followups import Followups
from mutamorph.subjects.batches import Stream


def measure(
    followups: Followups,
    run: Callable[[Stream], Stream],
    manifest: StrPath,
    path: StrPath,
    column: str,
    notes: dict[str, Any] | None = None,
) -> None:
    def blocks(bar: tqdm) -> Iterator[np.ndarray]:
        for sources, same_as in read_manifest(manifest):
            distinct = distinct_cells(same_as)
            results = run(followups.walk(sources, distinct))
            yield fill_grid(results, sources, followups.tree.size, bar)[distinct]

    passes = sum(int(distinct_cells(same_as).sum()) for _, same_as in read_manifest(manifest))
    with progress(None, f"{column}s", total=passes, unit="input") as bar:
        write_measurements(path, column, blocks(bar), {"passes": passes, **(notes or {})})


def fill_grid(results: Stream, sources: np.ndarray, nodes: int, bar: tqdm) -> np.ndarray:
    """A row a source and a column a node."""
    grid = None
    for ids, measured in results:
        values = measured.cpu().numpy()
        if grid is None:
            grid = np.zeros((len(sources), nodes, *values.shape[1:]), values.dtype)
        grid[np.searchsorted(sources, ids[:, 0]), ids[:, 1]] = values
        bar.update(len(ids))
    assert grid is not None
    return grid
