"""Fills the grid of follow-ups: which repeat another, and what a network makes of the rest."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat, tee

import numpy as np
from tqdm import tqdm

from mutamorph.core.predictor import Predictor, Stream
from mutamorph.core.progress import progress
from mutamorph.data.modalities import MODALITIES
from mutamorph.relations.followups import Followups
from mutamorph.relations.grids import Block, Repeats, distinct_cells

Run = Callable[[Stream], Stream]


def find_repeats(followups: Followups, sources: np.ndarray) -> Iterator[Repeats]:
    """Finds the follow-ups of each source that are byte-identical. No pixel is kept."""
    nodes, digest = followups.tree.size, MODALITIES[followups.dataset.modality].digest
    with progress(None, "generate", total=len(sources) * nodes, unit="input") as bar:
        for block in followups.blocks(sources):
            digests = ((ids, digest(batch)) for ids, batch in followups.walk(block))
            yield Repeats(block, _first_equal(_fill_grid(digests, block, nodes, bar)))


def measure(
    followups: Followups, run: Run, manifest: Iterable[Repeats], passes: int | None = None
) -> Iterator[np.ndarray]:
    """For each block, what `run` gives its distinct follow-ups. `passes` sizes the bar."""
    with progress(None, "measure", total=passes, unit="input") as bar:
        for sources, same_as in manifest:
            distinct = distinct_cells(same_as)
            results = run(followups.walk(sources, distinct))
            yield _fill_grid(results, sources, followups.tree.size, bar)[distinct]


def predict(
    followups: Followups, model: Predictor, manifest: Iterable[Repeats], passes: int | None = None
) -> Iterator[np.ndarray]:
    return measure(followups, partial(model.decide, name_of=followups.describe), manifest, passes)


def measure_all(followups: Followups, model: Predictor, validate: Run | None) -> Iterator[Block]:
    """The three steps in one process, a block at a time."""
    manifests = tee(
        find_repeats(followups, np.arange(len(followups.dataset))), 3 if validate else 2
    )
    scores = measure(followups, validate, manifests[2]) if validate else repeat(None)
    measured = zip(manifests[0], predict(followups, model, manifests[1]), scores, strict=False)
    return (Block(*repeats, predictions, own) for repeats, predictions, own in measured)


def _fill_grid(results: Stream, sources: np.ndarray, nodes: int, bar: tqdm) -> np.ndarray:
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


def _first_equal(grid: np.ndarray) -> np.ndarray:
    """For each cell, the first column of its row that holds the same value."""
    order = grid.argsort(axis=1)
    ranked = np.take_along_axis(grid, order, 1)
    is_new = np.ones(grid.shape, bool)
    is_new[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    firsts = np.minimum.reduceat(order.ravel(), np.flatnonzero(is_new))
    same_as = np.empty(grid.shape, np.int32)
    np.put_along_axis(same_as, order, firsts[is_new.cumsum() - 1].reshape(grid.shape), 1)
    return same_as
