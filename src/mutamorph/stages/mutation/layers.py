"""Finds a network's layers by name, and injects the faults that concern them.

Activations are found by watching a forward pass, so it makes no difference whether a model
writes them as modules, shares one module between layers, or calls functions.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.stages.mutation.mutants import OPERATORS, Mutant

_WEIGHTED = (
    *(nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d),
    *(nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
)
_DROPOUT = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout)
# Softmax is left out: after a layer it is attention or the model's output, not an activation.
_ACTIVATION_CALLS = frozenset(
    [
        *("relu", "relu6", "leaky_relu", "prelu", "rrelu", "elu", "celu", "selu", "gelu", "silu"),
        *("mish", "softplus", "softsign", "tanh", "hardtanh", "sigmoid", "hardsigmoid"),
        "hardswish",
    ]
)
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


@dataclass
class Layers:
    """A network's layers by name, in the order in which they run. Frozen ones are left out."""

    weighted: dict[str, Any]
    activations: dict[str, str]
    """The first activation after a weighted layer, unless another such layer comes first."""
    dropout: dict[str, float]


def find_layers(network: nn.Module, run: Callable[[], object]) -> Layers:
    """`run` makes one forward pass of the network."""
    found = Layers({}, {}, {})
    waiting: list[str] = []

    def on_layer(name: str, module: Any, *_: Any) -> None:
        if isinstance(module, _DROPOUT):
            found.dropout[name] = module.p
        elif module.weight.requires_grad:
            found.weighted[name] = module
            waiting[:] = [name]
        else:
            waiting.clear()

    def on_activation(name: str) -> None:
        if waiting:
            found.activations[waiting.pop()] = name.replace("hardsigmoid", "hard_sigmoid")

    hooks = [
        module.register_forward_hook(partial(on_layer, name))
        for name, module in network.named_modules()
        if name and isinstance(module, _WEIGHTED + _DROPOUT)
    ]
    try:
        with _Activations(on_activation), torch.no_grad():
            run()
    finally:
        for hook in hooks:
            hook.remove()
    return found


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


class _Activations(TorchFunctionMode):
    """Reports each activation call. A function that `on_call` returns runs in its place."""

    def __init__(self, on_call: Callable[[str], Callable[[Tensor], Tensor] | None]) -> None:
        super().__init__()
        self.on_call = on_call

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").removesuffix("_")
        if name in _ACTIVATION_CALLS and (replacement := self.on_call(name)):
            return replacement(args[0] if args else kwargs["input"])
        return func(*args, **(kwargs or {}))


def _swap_activation(
    network: nn.Module, layer: nn.Module, activation: Callable[[Tensor], Tensor]
) -> None:
    due: list[Callable[[Tensor], Tensor]] = []
    mode = _Activations(lambda _name: due.pop() if due else None)

    def start(*_: Any) -> None:
        due.clear()
        mode.__enter__()

    network.register_forward_pre_hook(start)
    layer.register_forward_hook(lambda *_: due.append(activation))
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
