"""Training losses, as Keras defines them: a classifier's see probabilities and one-hot labels."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.base import NO_CLASS, Task
from mutamorph.core.usercode import load_object
from mutamorph.models.recipe import REGRESSION_LOSSES, TrainingConfig

Loss = Callable[[Tensor, Tensor], Tensor]
"""From a batch's outputs and targets to their mean loss."""
_TINY = 1e-7
_SURELY_ABSENT = -30.0


def _hinge(output: Tensor, target: Tensor) -> Tensor:
    return F.relu(1 - (2 * target - 1) * output)


def _categorical_hinge(output: Tensor, target: Tensor) -> Tensor:
    return F.relu(((1 - target) * output).amax(-1) - (target * output).sum(-1) + 1)


def _binary_cross_entropy(output: Tensor, target: Tensor) -> Tensor:
    output = output.clamp(_TINY, 1 - _TINY)
    return -(target * output.log() + (1 - target) * (1 - output).log())


def _log(values: Tensor) -> Tensor:
    return values.clamp_min(_TINY).log()


_BY_ELEMENT: dict[str, Loss] = {
    "mae": lambda output, target: (output - target).abs(),
    "mse": lambda output, target: (output - target).square(),
    "mape": lambda output, target: 100 * (output - target).abs() / target.abs().clamp_min(_TINY),
    "msle": lambda output, target: (F.relu(output).log1p() - F.relu(target).log1p()).square(),
    "log_cosh": lambda output, target: (output - target).logaddexp(target - output) - math.log(2),
    "huber": lambda output, target: F.smooth_l1_loss(output, target, reduction="none"),
    "hinge": _hinge,
    "squared_hinge": lambda output, target: _hinge(output, target).square(),
    "categorical_hinge": _categorical_hinge,
    "cross_entropy": lambda output, target: -(target * _log(output)).sum(-1),
    "binary_cross_entropy": _binary_cross_entropy,
    "kl_divergence": lambda output, target: (target * (_log(target) - _log(output))).sum(-1),
    "poisson": lambda output, target: output - target * _log(output),
}


def loss_function(task: Task, recipe: TrainingConfig) -> Loss:
    """Takes logits or a regressor's outputs, and labels in the task's form."""
    loss = _named_loss(task, recipe)

    def without_unknown(scores: Tensor, labels: Tensor) -> Tensor:
        if labels.dtype != torch.int8:
            return loss(scores, labels)
        # A class that is neither present nor absent counts as answered rightly.
        return loss(scores.where(labels != NO_CLASS, _SURELY_ABSENT), labels > 0)

    return without_unknown


def _named_loss(task: Task, recipe: TrainingConfig) -> Loss:
    name = recipe.loss_for(task)
    if name not in _BY_ELEMENT:
        return load_object(name)
    if not task.has_classes and name not in REGRESSION_LOSSES:
        choices = ", ".join(REGRESSION_LOSSES)
        raise MutamorphError(f"training.loss: {name} needs classes. Choose from {choices}.")
    if name == task.usual_loss == "cross_entropy":
        return F.cross_entropy
    if name == task.usual_loss == "binary_cross_entropy":
        return lambda scores, labels: F.binary_cross_entropy_with_logits(scores, labels.to(scores))

    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        if task.is_exclusive:
            labels = scores.new_zeros(scores.shape).scatter(-1, labels[:, None], 1.0)
        return _BY_ELEMENT[name](task.probabilities(scores), labels.to(scores)).mean()

    return loss
