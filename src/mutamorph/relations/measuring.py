"""Fills the grid of follow-ups: which repeat another, and what a network makes of the rest."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import repeat, tee

import numpy as np
from torch import Tensor
from tqdm import tqdm

from mutamorph.core.dataset import objects
from mutamorph.core.predictor import Predictor, Stream
from mutamorph.core.progress import progress
from mutamorph.core.spatial.geometry import View
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.placing import shrunk_by
from mutamorph.relations.followups import Followups, Views
from mutamorph.relations.grids import CONFIDENCE_STEPS, Block, Repeats, Values, distinct_cells

Run = Callable[[Stream], Stream]
Results = Iterable[tuple[np.ndarray, dict[str, Tensor]]]


def find_repeats(followups: Followups, sources: np.ndarray) -> Iterator[Repeats]:
    """Finds the follow-ups of each source that are byte-identical. No pixel is kept."""
    nodes, digest = followups.tree.size, MODALITIES[followups.dataset.modality].digest
    with progress(None, "generate", total=len(sources) * nodes, unit="input") as bar:
        for block in followups.blocks(sources):
            digests = ((ids, {"digest": digest(batch)}) for ids, batch in followups.walk(block))
            yield Repeats(block, _first_equal(_grids(digests, block, nodes, bar)["digest"]))


def predict(
    followups: Followups,
    model: Predictor,
    manifest: Iterable[Repeats],
    passes: int | None = None,
    classes: list[str] | None = None,
) -> Iterator[Values]:
    """For each block, the model's answers to its distinct follow-ups. `passes` sizes the bar.

    `classes` are the model's, if the follow-ups' data set is labelled for another.
    """
    names, watched = classes or followups.dataset.classes, followups.relations.watched

    views: Views | None = {} if model.task.is_spatial else None
    factors = lru_cache(partial(shrunk_by, followups.dataset))

    def answers(stream: Stream) -> Results:
        for ids, scores in model.run(stream, followups.describe):
            if views is not None:
                cells = zip(scores, map(tuple, ids.tolist()), strict=True)
                scores = objects(
                    [one.placed(views.get(at, View()), factors(at[0])) for one, at in cells]
                )
            found = {"prediction": model.task.decide(scores)}
            if (
                "scores" in model.capabilities
                and (sure := model.task.confidence(scores)) is not None
            ):
                found["confidence"] = (
                    sure.mul(CONFIDENCE_STEPS).round_().nan_to_num_(CONFIDENCE_STEPS).byte()
                )
            if watched:
                outputs = [model.task.output_index(one, names, scores.shape[-1]) for one in watched]
                found["watched"] = model.task.watched(scores, outputs)
            yield ids, found
        if views:
            views.clear()

    return _measure(followups, answers, manifest, "predict", passes, views)


def validate(
    followups: Followups, score: Run, manifest: Iterable[Repeats], passes: int | None = None
) -> Iterator[Values]:
    def scores(stream: Stream) -> Results:
        return ((ids, {"score": values}) for ids, values in score(stream))

    return _measure(followups, scores, manifest, "validate", passes)


def measure_all(followups: Followups, model: Predictor, score: Run | None) -> Iterator[Block]:
    """The three steps in one process, a block at a time."""
    manifests = tee(find_repeats(followups, np.arange(len(followups.dataset))), 3 if score else 2)
    scores = validate(followups, score, manifests[2]) if score else repeat({})
    measured = zip(manifests[0], predict(followups, model, manifests[1]), scores, strict=False)
    return (Block(*repeats, answers | own) for repeats, answers, own in measured)


def _measure(
    followups: Followups,
    run: Callable[[Stream], Results],
    manifest: Iterable[Repeats],
    label: str,
    passes: int | None,
    views: Views | None = None,
) -> Iterator[Values]:
    with progress(None, label, total=passes, unit="input") as bar:
        for sources, same_as in manifest:
            distinct = distinct_cells(same_as)
            results = run(followups.walk(sources, distinct, views))
            grids = _grids(results, sources, distinct.shape[1], bar)
            yield {name: grid[distinct] for name, grid in grids.items()}


def _grids(results: Results, sources: np.ndarray, nodes: int, bar: tqdm) -> Values:
    """A row a source and a column a node."""
    grids: Values = {}
    for ids, measured in results:
        cells = np.searchsorted(sources, ids[:, 0]), ids[:, 1]
        for name, tensor in measured.items():
            values = tensor.cpu().numpy() if isinstance(tensor, Tensor) else tensor
            if name not in grids:
                grids[name] = np.zeros((len(sources), nodes, *values.shape[1:]), values.dtype)
            grids[name][cells] = values
        bar.update(len(ids))
    return grids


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
