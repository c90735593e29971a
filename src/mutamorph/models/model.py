"""A network with all that it takes to run it on raw inputs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import CAPABILITIES, Batch, Capability, Stream
from mutamorph.core.tasks.base import Task
from mutamorph.core.usercode import describe
from mutamorph.data.batches import device, in_id_order, read_batches
from mutamorph.models.inference import infer
from mutamorph.models.kernels import exact_float32, fast_kernels, lowered_to
from mutamorph.models.outputs import Output, as_rows
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig

_ABOUT_SHAPES = re.compile(r"size|shape|dimension|channel|height|width|guard", re.IGNORECASE)
_ABOUT_DEVICES = re.compile(r"same device|\(torch\.\w+Tensor\) should be|to numpy|CUDA' backend")
_SHAPE_REMEDIES = {
    "image": "If it takes another size or number of channels, set preprocess.resize, crop or "
    "channels.",
    "table": "If it takes other columns, list them in data.columns.",
}
_NAN_CAUSES = {"table": "If that row has an empty cell, fill it, or let the model fill it."}


class ShapeError(MutamorphError):
    """A model refused its inputs' shape. The arguments are what happened and the usual remedy."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True)
class Model:
    """The `Predictor` for a torch module."""

    network: nn.Module
    task: Task
    modality: str = "image"
    preprocessing: PreprocessConfig = field(default_factory=PreprocessConfig)
    classes: list[str] | None = None
    """The network's own names for its outputs, if it has any."""
    is_trained_here: bool = False
    """If so, numbered classes are its output indices."""
    gives_probabilities: bool = False
    channels_last: bool = False
    width: int = 0
    """Scores an input."""
    capabilities: frozenset[Capability] = frozenset(CAPABILITIES)
    dtype: torch.dtype = torch.float32
    """Of the floats that the network takes."""
    precision: torch.dtype = torch.float32
    """What a float32 network computes in, by `torch.autocast`."""
    output: Output = None
    """Which of several outputs holds the scores."""
    has_one_output: bool = False
    lowest: tuple[float, ...] = ()
    """For each column of a table: a network gets every unseen category as -1."""

    def with_network(self, network: nn.Module) -> Self:
        """Another instance or a mutant of this model."""
        return replace(self, network=network.to(device()).eval())

    def prepare(self, batch: Batch) -> Any:
        """What the network takes. Images may also be floats in [0, 1], which keep gradients."""
        if isinstance(batch, Tensor) and batch.ndim == 4:
            return preprocess(batch, self.preprocessing)
        if isinstance(batch, Tensor):
            batch = batch.maximum(batch.new_tensor(self.lowest)) if self.lowest else batch
            return batch.to(torch.promote_types(self.dtype, torch.float32))
        tokenize: Any = getattr(self.network, "tokenize", None)
        return tokenize(list(batch)).to(device()) if tokenize else batch

    def scores(self, prepared: Any) -> Tensor:
        """One row an input: logits, whatever the network returns, or a regressor's outputs."""
        return self.as_scores(self.outputs(prepared))

    def outputs(self, prepared: Any) -> Tensor:
        """What the network returns, as one row an input."""
        return as_rows(self.call(prepared), self.output, len(prepared)).to(device())

    def call(self, prepared: Any) -> Any:
        """What the network returns, as it is."""
        inputs = prepared if isinstance(prepared, Tensor) else list(prepared)
        if isinstance(inputs, Tensor):
            dtype = self.dtype if inputs.is_floating_point() else inputs.dtype
            layout = torch.channels_last if self.channels_last else torch.preserve_format
            # A network may normalise its input in place, and callers use theirs again.
            inputs = inputs.to(dtype, copy=True, memory_format=layout)
        try:
            with exact_float32(), lowered_to(self.precision), fast_kernels():
                return self.network(inputs)
        except (MutamorphError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise self._explained(error, tuple(prepared.shape)) from error

    def as_scores(self, outputs: Tensor) -> Tensor:
        return self.task.as_scores(outputs, self.gives_probabilities)

    def run(self, stream: Stream, name_of: Callable[[Any], str] = str) -> Stream:
        """Yields `(ids, scores)`, and stops at the first input that has no usable answer."""
        for ids, outputs in infer(stream, self.prepare, self.outputs):
            if not outputs.sum().isfinite():
                # Minus infinity is how a classifier rules a class out.
                allowed = outputs.isneginf() & self.task.has_classes
                for row in (~(outputs.isfinite() | allowed)).any(1).nonzero()[:1]:
                    raise MutamorphError(
                        f"The model returned NaN or infinity for {name_of(ids[int(row)])}. "
                        + self._cause_of_nan(outputs)
                    )
            scores = self.as_scores(outputs)
            if self.width not in (0, scores.shape[1]):
                raise MutamorphError(
                    f"The model returned {scores.shape[1]} outputs for {name_of(ids[0])} and "
                    f"{self.width} for others. Give it inputs of one size, or pool its outputs."
                )
            yield ids, scores

    def score_all(self, dataset: Dataset) -> Tensor:
        """Every input's scores, in order, on the CPU."""
        return in_id_order(self.run(read_batches(dataset), dataset.names.__getitem__))

    def predict(self, dataset: Dataset) -> np.ndarray:
        return self.task.decide(self.score_all(dataset)).numpy()

    def embed(self, prepared: Any) -> tuple[Tensor, Tensor]:
        """The scores and the last hidden layer: what enters the last dense layer to run."""
        with last_dense_input(self.network) as seen:
            scores = self.scores(prepared)
        fits = seen and len(seen[0]) == len(scores)
        return scores, seen[0].flatten(1).float() if fits else scores

    def _cause_of_nan(self, outputs: Tensor) -> str:
        if not all(values.isfinite().all() for values in self.network.parameters()):
            return "Its weights hold such values, as after a training run that diverged."
        if torch.float16 in (self.dtype, self.precision) and outputs.isinf().any():
            return "It runs in float16, which overflows at 65,504. Test it in another type."
        return _NAN_CAUSES.get(self.modality, "Run it on that input to see which step fails.")

    def _explained(self, error: Exception, shape: tuple[int, ...]) -> MutamorphError:
        fact = f"The model failed on inputs of shape {shape}. {describe(error).rstrip('.')}."
        if isinstance(error, TypeError) and "argument" in str(error):
            return MutamorphError(f"{fact} It gets one batch and nothing else, so wrap it.")
        if device().type != "cpu" and _ABOUT_DEVICES.search(str(error)):
            return MutamorphError(
                f"{fact} It runs on the GPU, so register its tensors as buffers. If it runs only "
                "on a CPU, set CUDA_VISIBLE_DEVICES to nothing."
            )
        if _ABOUT_SHAPES.search(str(error)) and self.modality in _SHAPE_REMEDIES:
            return ShapeError(fact, _SHAPE_REMEDIES[self.modality])
        return MutamorphError(fact)


@contextmanager
def last_dense_input(network: nn.Module) -> Iterator[list[Tensor]]:
    seen: list[Tensor] = []

    def remember(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen[:] = inputs[:1]

    dense = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(remember) for layer in dense]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()
