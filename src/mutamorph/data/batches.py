"""Inputs in memory, in batches of one shape and of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from math import prod
from typing import Any

import numpy as np
import torch

from mutamorph.core.dataset import Dataset
from mutamorph.core.predictor import Batch, Stream
from mutamorph.data.modalities import MODALITIES

_TEXT_VALUES = 2048
_WAITING_BATCHES = 16


@cache
def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # TF32 keeps 10 bits of a float32, so its rounding would show up as failures.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device("cuda")


def forked_rng() -> AbstractContextManager[None]:
    """Puts torch's random states back afterwards. Left to itself, torch would start every card."""
    return torch.random.fork_rng([] if device().type == "cpu" else [device()])


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """The number of threads changes trained weights, so training fixes its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def rows_per_batch(batch: Batch, weight: int = 1) -> int:
    """As many rows as suit the device: a CPU's cache, or enough to keep a GPU busy."""
    values = weight * prod(batch.shape[1:]) if isinstance(batch, torch.Tensor) else _TEXT_VALUES
    if device().type == "cuda":
        # Some kernels give each row, or each of its channels, one of a grid's 65,535 blocks.
        return max(1, min(2**14, 2**26 // max(1, values)))
    is_table = batch.ndim == 2 and batch.dtype == torch.float64
    return max(1, min(2**15 if is_table else 2048, 2**18 // max(1, values)))


def read_batches(dataset: Dataset, rows: np.ndarray | None = None) -> Stream:
    """Decodes each input once. The ids are its rows in `dataset`."""
    rows = np.arange(len(dataset)) if rows is None else rows
    items = dataset.items
    if (decoded := MODALITIES[dataset.modality].decoded(dataset, rows)) is not None:
        return regroup((rows[[i]], _on_device(item[None])) for i, item in enumerate(decoded))
    step = rows_per_batch(_on_device(items[:1].copy()))
    parts = (rows[start : start + step] for start in range(0, len(rows), step))
    return ((part, _on_device(items[part])) for part in parts)


def regroup(stream: Stream, size: Callable[[Batch], int] = rows_per_batch) -> Stream:
    """The same inputs, merged and cut into batches of `size` rows where their shapes allow."""
    waiting: dict[tuple[int, ...], list[tuple[np.ndarray, Batch]]] = {}
    counts: dict[tuple[int, ...], int] = {}
    for ids, batch in stream:
        shape, limit = tuple(batch.shape[1:]), size(batch)
        waiting.setdefault(shape, []).append((ids, batch))
        counts[shape] = counts.get(shape, 0) + len(ids)
        if counts[shape] >= limit:
            ids, batch = _merge(waiting.pop(shape))
            whole = counts.pop(shape) // limit * limit
            for start in range(0, whole, limit):
                yield ids[start : start + limit], batch[start : start + limit]
            if whole < len(ids):
                waiting[shape], counts[shape] = [(ids[whole:], batch[whole:])], len(ids) - whole
        if len(waiting) > _WAITING_BATCHES:
            oldest = next(iter(waiting))
            del counts[oldest]
            yield _merge(waiting.pop(oldest))
    yield from (_merge(parts) for shape, parts in waiting.items() if counts[shape])


def take(batch: Batch, rows: np.ndarray) -> Batch:
    if isinstance(batch, torch.Tensor):
        return batch.index_select(0, torch.from_numpy(rows).to(batch.device))
    return batch[rows]


def join(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return (
        torch.cat(list(batches))
        if isinstance(batches[0], torch.Tensor)
        else np.concatenate(batches)
    )


def in_id_order(stream: Iterable[tuple[np.ndarray, torch.Tensor]]) -> torch.Tensor:
    """Collects results of one shape on the CPU, sorted by id."""
    ids, values = _merge([(ids, values.cpu()) for ids, values in stream])
    return take(values, np.argsort(ids, kind="stable"))


def each_input(stream: Stream) -> Iterator[tuple[int, Any]]:
    """One input at a time, as uint8 CHW pixels, a row or a text."""
    for ids, batch in stream:
        values = batch.cpu().numpy() if isinstance(batch, torch.Tensor) else batch
        yield from zip(ids.tolist(), values, strict=True)


def _merge(parts: Sequence[tuple[np.ndarray, Batch]]) -> tuple[np.ndarray, Batch]:
    return join([ids for ids, _ in parts]), join([batch for _, batch in parts])


def _on_device(items: np.ndarray) -> Batch:
    return items if items.dtype == object else torch.from_numpy(items).to(device()).contiguous()
