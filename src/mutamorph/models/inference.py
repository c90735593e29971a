"""The one inference loop."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mutamorph.core.predictor import Batch, Stream
from mutamorph.data.batches import join, regroup, rows_per_batch

# A network wants more rows than a cache holds, but not at any size.
_FEWEST_ROWS = 16
_MOST_BYTES = 2**25
_VALUES_PER_TOKEN = 128


def infer(
    stream: Stream, prepare: Callable[[Batch], Any], forward: Callable[[Any], Tensor]
) -> Stream:
    """Yields `(ids, outputs)`. Inputs of mixed sizes share a batch once they are prepared."""
    rows_by_shape: dict[tuple[int, ...], int] = {}

    def raw_rows(batch: Batch) -> int:
        shape = tuple(batch.shape[1:])
        if shape not in rows_by_shape:
            is_text = not isinstance(batch, Tensor)
            rows_by_shape[shape] = min(
                rows_per_batch(batch), 2**30 if is_text else _rows(prepare(batch[:1]))
            )
        return rows_by_shape[shape]

    prepared = ((ids, prepare(batch)) for ids, batch in regroup(stream, raw_rows))
    fitting = Fitting(forward)
    for ids, inputs in regroup(prepared, _rows):
        yield ids, fitting(inputs)


def _rows(inputs: Batch) -> int:
    is_tokens = isinstance(inputs, Tensor) and not inputs.is_floating_point()
    fewest = min(_FEWEST_ROWS, _MOST_BYTES // max(1, inputs[:1].nbytes))
    return max(fewest, rows_per_batch(inputs, _VALUES_PER_TOKEN if is_tokens else 1))


class Fitting:
    """Halves the batch, for good, whenever the GPU runs out of memory."""

    def __init__(self, forward: Callable[[Any], Batch]) -> None:
        self.forward = forward
        self.most = 2**30

    @torch.no_grad()
    def __call__(self, inputs: Batch) -> Batch:
        while True:
            size = min(self.most, len(inputs))
            try:
                parts = [self.forward(inputs[at : at + size]) for at in range(0, len(inputs), size)]
                return join(parts)
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self.most = size // 2
