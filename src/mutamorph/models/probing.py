"""Finds out, on a few inputs, what a network takes and returns, and whether it can be tested."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch
from mutamorph.data.batches import device
from mutamorph.models.model import Model, last_dense_input
from mutamorph.models.outputs import as_rows, check_task, find_output

_TRIES_IF_IT_DRAWS = 30
# As shares of the largest output. Quantised models scale by their batch, and move a little.
_ROUNDING, _GROSS = 1e-3, 0.25


@torch.no_grad()
def probed(model: Model, sample: Batch, outputs: str = "auto", width: int | None = None) -> Model:
    """`sample` holds its inputs twice. `width` is the number of outputs that the data suggests."""
    prepared, state = model.prepare(sample), random_state()
    with last_dense_input(model.network) as hidden:
        returned = model.call(prepared)
    draws = not torch.equal(state, random_state())
    check_task(returned, model.task)
    model = replace(model, output=find_output(returned, model.output, len(prepared), width, hidden))
    answers = as_rows(returned, model.output, len(prepared)).to(device())
    _check_repeatable(model, prepared, answers, draws)
    if getattr(prepared, "ndim", 0) == 4:
        # A network that calls `view` on its feature maps refuses this faster layout.
        with suppress(MutamorphError):
            candidate = replace(model, channels_last=True)
            if torch.allclose(candidate.outputs(prepared), answers, 1e-3, 1e-4):
                model = candidate
    is_probability = outputs == "probabilities" or (
        outputs == "auto" and _returns_probabilities(model, prepared, answers)
    )
    model = replace(model, gives_probabilities=is_probability, has_one_output=answers.shape[1] == 1)
    return replace(model, width=model.as_scores(answers).shape[1])


@torch.no_grad()
def at_precision(model: Model, precision: str, sample: Batch) -> Model:
    if (dtype := getattr(torch, precision)) == model.dtype:
        return model
    if model.dtype != torch.float32:
        held = str(model.dtype).removeprefix("torch.")
        raise MutamorphError(
            f"model.precision: the model is held in {held}. Load it in float32, or remove the key."
        )
    lowered, prepared = replace(model, precision=dtype), model.prepare(sample)
    is_opaque = next(model.network.parameters(), None) is None
    if is_opaque and torch.equal(lowered.outputs(prepared), model.outputs(prepared)):
        raise MutamorphError(
            f"model.precision: {precision} changes nothing, as this model does not compute with "
            "torch. Convert the model itself, and remove the key."
        )
    return lowered


def _check_repeatable(model: Model, prepared: Any, answers: Tensor, draws: bool) -> None:
    """One pass among other inputs clears most models of both faults."""
    half, moved = len(prepared) // 2, 0.0
    if _is_float(prepared):
        others = prepared[:1] / 2 if prepared.ndim > 2 else prepared[:1]
        mixed = torch.cat([prepared[:half], *[others] * half])
        moved = distance(model.outputs(mixed)[:half], answers[:half])
        if moved <= _ROUNDING and not draws:
            return
    for _ in range(_TRIES_IF_IT_DRAWS if draws else 1):
        if distance(model.outputs(prepared), answers) > _ROUNDING:
            raise MutamorphError(
                "The model gave two answers for the same inputs, so a changed answer would say "
                "nothing. Switch off what is random in it: call eval() before you export it or "
                "wrap it in a function, and pass `training=self.training` to F.dropout."
            )
    if moved > _GROSS:
        raise MutamorphError(
            "The model's answer for an input depends on the others in its batch, as with batch "
            "normalisation in training mode. Call eval() before you export it or wrap it in a "
            "function, and let no step work across the batch."
        )


def distance(found: Tensor, wanted: Tensor) -> float:
    if found.shape != wanted.shape:
        return float("inf")
    scale = wanted.nan_to_num(0, 0, 0).abs().max().clamp(min=1e-12)
    return float((found - wanted).nan_to_num(0, 0, 0).abs().max() / scale)


def _returns_probabilities(model: Model, prepared: Any, answers: Tensor) -> bool:
    if not model.task.has_classes or answers.min() < 0 or answers.max() > 1:
        return False
    if model.task.is_exclusive and answers.shape[1] > 1:
        slack = 1e-3 if model.dtype.itemsize > 2 else 1e-2
        return bool((answers.sum(1) - 1).abs().max() < slack)
    if _is_float(prepared):
        # A few logits may lie in [0, 1] by chance, but not on extreme inputs.
        try:
            answers = torch.cat([model.outputs(prepared * gain + gain) for gain in (-100, 100)])
        except MutamorphError:  # It checks the range of its inputs.
            extremes = (prepared * 0, prepared * 0 + 1, 1 - prepared, prepared.round())
            answers = torch.cat([model.outputs(inputs) for inputs in extremes])
    return not ((answers < 0) | (answers > 1)).any()


def _is_float(prepared: Any) -> bool:
    return isinstance(prepared, Tensor) and prepared.is_floating_point()


def random_state() -> Tensor:
    on_gpu = [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
    return torch.cat([torch.get_rng_state(), *on_gpu])
