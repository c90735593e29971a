"""Injects the faults that concern a layer.

Activations are swapped as they are called, so it makes no difference whether a model writes them
as modules, shares one module between layers, or calls functions.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.models.layers import activation_name
from mutamorph.stages.mutation.mutants import OPERATORS, Mutant

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": F.elu,
    "selu": F.selu,
    "softplus": F.softplus,
    "softsign": F.softsign,
    "relu": F.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "hard_sigmoid": F.hardsigmoid,
    "exponential": torch.exp,
    "linear": nn.Identity(),
}


def inject(network: nn.Module, mutant: Mutant) -> None:
    """Changes a fresh network in place. Its parameters keep their names."""
    if mutant.operator not in OPERATORS or mutant.layer is None:
        return
    modules = dict(network.named_modules())
    if mutant.layer not in modules:
        hint = suggest(mutant.layer, filter(None, modules))
        raise MutamorphError(f"{mutant.name}: the model has no layer '{mutant.layer}'. {hint}")
    layer: Any = modules[mutant.layer]
    match mutant.operator:
        case "ACH" | "ARM":
            _swap_activation(network, layer, _activation(str(mutant.value or "linear"), layer))
        case "AAL":
            activation = _activation(str(mutant.value), layer)
            layer.register_forward_hook(lambda _module, _inputs, output: activation(output))
        case "RCD":
            layer.p = mutant.value
        case "WCI":
            _initialise(layer.weight, str(mutant.value))
        case "WAB":
            width = layer.out_features if isinstance(layer, nn.Linear) else layer.out_channels
            layer.bias = nn.Parameter(layer.weight.new_zeros(width))
        case "WRB":
            layer.bias = None


class _SwappedActivation(TorchFunctionMode):
    """A function put into `due` runs in place of the next activation."""

    def __init__(self) -> None:
        super().__init__()
        self.due: list[Callable[[Tensor], Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.due and activation_name(func):
            return self.due.pop()(args[0] if args else kwargs["input"])
        return func(*args, **(kwargs or {}))


def _swap_activation(
    network: nn.Module, layer: nn.Module, activation: Callable[[Tensor], Tensor]
) -> None:
    mode = _SwappedActivation()

    def start(*_: Any) -> None:
        mode.due.clear()
        mode.__enter__()

    network.register_forward_pre_hook(start)
    layer.register_forward_hook(lambda *_: mode.due.append(activation))
    network.register_forward_hook(lambda *_: mode.__exit__(None, None, None), always_call=True)


def _activation(name: str, layer: nn.Module) -> Callable[[Tensor], Tensor]:
    if name == "softmax":
        return partial(torch.softmax, dim=-1 if isinstance(layer, nn.Linear) else 1)
    return _ACTIVATIONS[name]


def _initialise(weight: Tensor, name: str) -> None:
    """Keras's initialisers, by their names there."""
    family, _, form = name.rpartition("_")
    fan_in, fan_out = weight[0].numel(), weight[:, 0].numel()
    variances = {"lecun": 1 / fan_in, "glorot": 2 / (fan_in + fan_out), "he": 2 / fan_in}
    # Drawn apart, because orthogonal_ cannot write into a channels-last weight.
    drawn = torch.empty(weight.shape)
    if name in ("zeros", "ones"):
        drawn.fill_(name == "ones")
    elif name == "orthogonal":
        nn.init.orthogonal_(drawn)
    elif name == "random_normal":
        drawn.normal_(0, 0.05)
    elif form == "uniform":
        limit = math.sqrt(3 * variances[family]) if family in variances else 0.05
        drawn.uniform_(-limit, limit)
    else:
        # Cutting a normal at two deviations shrinks its deviation to 0.8796 of what it was.
        deviation = math.sqrt(variances[family]) / 0.87962566 if family in variances else 0.05
        nn.init.trunc_normal_(drawn, 0, deviation, -2 * deviation, 2 * deviation)
    with torch.no_grad():
        weight.copy_(drawn)
