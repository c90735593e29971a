"""A network with all that it takes to run it on raw inputs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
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
from mutamorph.models.kernels import fast_kernels
from mutamorph.models.preprocess import preprocess
from mutamorph.models.settings import PreprocessConfig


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

    def with_network(self, network: nn.Module) -> Self:
        """Another instance or a mutant of this model."""
        return replace(self, network=network.to(device()).eval())

    def prepare(self, batch: Batch) -> Any:
        """What the network takes. Images may also be floats in [0, 1], which keep gradients."""
        if self.modality == "image":
            return preprocess(batch, self.preprocessing)
        if self.modality == "table":
            return batch.float()
        tokenize: Any = getattr(self.network, "tokenize", None)
        return tokenize(list(batch)).to(device()) if tokenize else batch

    def scores(self, prepared: Any) -> Tensor:
        """One row an input: logits, whatever the network returns, or a regressor's outputs."""
        return self.as_scores(self.outputs(prepared))

    def outputs(self, prepared: Any) -> Tensor:
        """What the network returns, as one row an input."""
        inputs = prepared if isinstance(prepared, Tensor) else list(prepared)
        if self.channels_last:
            inputs = prepared.to(memory_format=torch.channels_last)
        try:
            with fast_kernels():
                outputs = self.network(inputs)
        except (MutamorphError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise MutamorphError(
                f"The model failed on inputs of shape {tuple(prepared.shape)}. {describe(error)}. "
                "Check `preprocess` (resize, crop, channels) against what it was trained on."
            ) from error
        return _as_rows(outputs, len(prepared))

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
                        "Check its weights, `preprocess` and that input."
                    )
            scores = self.as_scores(outputs)
            if self.width not in (0, scores.shape[1]):
                raise MutamorphError(
                    f"The model returned {scores.shape[1]} outputs for {name_of(ids[0])} and "
                    f"{self.width} for others. Set preprocess.resize and crop to one size."
                )
            yield ids, scores

    def score_all(self, dataset: Dataset) -> Tensor:
        """Every input's scores, in order, on the CPU."""
        return in_id_order(self.run(read_batches(dataset), dataset.names.__getitem__))

    def predict(self, dataset: Dataset) -> np.ndarray:
        return self.task.decide(self.score_all(dataset)).numpy()

    def embed(self, prepared: Any) -> tuple[Tensor, Tensor]:
        """The scores and the last hidden layer: what enters the last dense layer to run."""
        with _last_dense_input(self.network) as seen:
            scores = self.scores(prepared)
        fits = seen and len(seen[0]) == len(scores)
        return scores, seen[0].flatten(1).float() if fits else scores

    def probed(self, sample: Batch, outputs: str = "auto") -> Self:
        """Finds out, on a few inputs, what the network returns and which layout it accepts."""
        with torch.no_grad():
            prepared = self.prepare(sample)
            model, answers = self, self.outputs(prepared)
            if getattr(prepared, "ndim", 0) == 4:
                # A network that calls `view` on its feature maps refuses this faster layout.
                with suppress(MutamorphError):
                    candidate = replace(self, channels_last=True)
                    if torch.allclose(candidate.outputs(prepared), answers, 1e-3, 1e-4):
                        model = candidate
            is_probability = outputs == "probabilities" or (
                outputs == "auto" and model._returns_probabilities(prepared, answers)
            )
        model = replace(model, gives_probabilities=is_probability)
        return replace(model, width=model.as_scores(answers).shape[1])

    def _returns_probabilities(self, prepared: Any, answers: Tensor) -> bool:
        if not self.task.has_classes or answers.min() < 0 or answers.max() > 1:
            return False
        if self.task.is_exclusive and answers.shape[1] > 1:
            return bool((answers.sum(1) - 1).abs().max() < 1e-3)
        if isinstance(prepared, Tensor) and prepared.is_floating_point():
            # A few logits may lie in [0, 1] by chance, but not on extreme inputs.
            answers = torch.cat([self.outputs(prepared * gain + gain) for gain in (-100, 100)])
        return not ((answers < 0) | (answers > 1)).any()


def _as_rows(outputs: Any, count: int) -> Tensor:
    if isinstance(outputs, Mapping) and outputs:
        outputs = outputs.get("logits", next(iter(outputs.values())))
    if isinstance(outputs, tuple | list) and outputs:
        outputs = outputs[0]
    if not isinstance(outputs, Tensor):
        raise MutamorphError(f"The model returned a {type(outputs).__name__}. Return a tensor.")
    if count == 1 and outputs.ndim < 2:
        outputs = outputs.reshape(1, -1)  # `squeeze()` also removes a batch of one.
    if outputs.shape[:1] != (count,) or sum(size > 1 for size in outputs.shape[1:]) > 1:
        raise MutamorphError(
            f"The model returned shape {tuple(outputs.shape)} for {count} inputs. Return one row "
            f"of scores an input: ({count}, outputs)."
        )
    if not outputs.is_floating_point():
        raise MutamorphError(f"The model returned {outputs.dtype}. Return scores, not classes.")
    return outputs.reshape(count, -1).float()


@contextmanager
def _last_dense_input(network: nn.Module) -> Iterator[list[Tensor]]:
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
