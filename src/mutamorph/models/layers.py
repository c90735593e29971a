"""Finds the layers of any network by watching which operations read its weights.

Watching operations, not module types, also finds attention projections, layers that are called
as functions and those of exported models, and it passes over heads that evaluation never runs.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_WEIGHTED = re.compile(r"conv|linear|addmm|attention|lstm|gru|rnn")
_INPUTS_FIRST = re.compile(r"conv_transpose|addmm")
_RECURRENT = re.compile(r"(.*)weight_ih(.*)")
_WEIGHTED_MODULES = (
    *(nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d),
    *(nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
)
_DROPOUT = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout)
# Softmax is left out: after a layer it is attention or the model's output, not an activation.
_ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "prelu", "rrelu", "elu", "celu", "selu", "gelu", "silu"),
    *("mish", "softplus", "softsign", "tanh", "hardtanh", "sigmoid", "hardsigmoid", "hardswish"),
}


@dataclass
class Layer:
    """Views of the network's own tensors, each with one row for each gate of each neuron."""

    name: str
    weights: list[Tensor]
    biases: list[Tensor]
    gates: int = 1
    normalisation: list[Tensor] = field(default_factory=list)
    """What a normalisation straight after this layer multiplies by or adds."""
    sigmoid_bias: Tensor | None = None
    """The last bias before a sigmoid, which would turn a silenced neuron's 0 into 0.5."""
    products: int = 0
    """Roughly, its multiplications in the pass that was watched."""

    @property
    def neurons(self) -> int:
        return len(self.weights[0]) // self.gates

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.weights, *self.biases, *self.normalisation]

    def add_use(self, outputs: int) -> None:
        self.products += outputs * sum(weight.numel() for weight in self.weights) // self.neurons


@dataclass
class Layers:
    """What one forward pass used, in that order. Modules have the names of `named_modules()`."""

    weighted: list[Layer] = field(default_factory=list)
    """Every weight matrix or kernel, whatever code applies it."""
    trainable: dict[str, Any] = field(default_factory=dict)
    """The linear and convolutional modules that were called, unless they are frozen."""
    activations: dict[str, str] = field(default_factory=dict)
    """The first activation after a trainable module, unless another such module comes first."""
    dropout: dict[str, float] = field(default_factory=dict)


def find_layers(network: nn.Module, run: Callable[[], object]) -> Layers:
    """`run` makes one forward pass of the network."""
    watcher = _Watcher(network)
    hooks = [
        module.register_forward_hook(partial(watcher.on_module, name))
        for name, module in network.named_modules()
        if name and isinstance(module, _WEIGHTED_MODULES + _DROPOUT)
    ]
    try:
        with torch.no_grad(), watcher:
            run()
    finally:
        for hook in hooks:
            hook.remove()
    watcher.found.weighted += watcher.layers.values()
    return watcher.found


def activation_name(function: Any) -> str | None:
    """If a torch function is an activation, in place or not."""
    name = getattr(function, "__name__", "").removesuffix("_")
    return name.replace("hardsigmoid", "hard_sigmoid") if name in _ACTIVATIONS else None


class _Watcher(TorchFunctionMode):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.tensors = dict(network.named_parameters()) | dict(network.named_buffers())
        self.names = {id(tensor): name for name, tensor in self.tensors.items()}
        self.layers: dict[str, Layer] = {}
        self.latest: Layer | None = None
        self.latest_output: object = None
        self.found = Layers()
        self.awaiting_activation: str | None = None

    def on_module(self, name: str, module: Any, *_: Any) -> None:
        if isinstance(module, _DROPOUT):
            self.found.dropout[name] = module.p
        elif any(weights.requires_grad for weights in module.parameters() if weights.ndim > 1):
            self.found.trainable[name], self.awaiting_activation = module, name
        else:
            self.awaiting_activation = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        if self.awaiting_activation and (activation := activation_name(func)):
            self.found.activations[self.awaiting_activation] = activation
            self.awaiting_activation = None
        operation = getattr(func, "__name__", "")
        given = [*args, *(kwargs or {}).values()]
        flat = [item for each in given for item in (each if isinstance(each, list) else [each])]
        names = [self.names[id(item)] for item in flat if id(item) in self.names]
        if _WEIGHTED.search(operation):
            self.latest, self.latest_output = None, output
            for name in names:
                if name not in self.layers and (layer := self._layer(name, operation)):
                    self.latest = self.layers[name] = layer
                if name in self.layers:
                    first = output[0] if isinstance(output, tuple) else output
                    self.layers[name].add_use(first.numel())
        elif self.latest and flat and flat[0] is self.latest_output:
            self._follow(self.latest, operation, names, output)
        return output

    def _layer(self, name: str, operation: str) -> Layer | None:
        weight = self.tensors[name].detach()
        if weight.ndim < 2 or not weight.is_floating_point() or re.search("weight_h[hr]", name):
            return None
        if recurrent := _RECURRENT.fullmatch(name):
            head, tail = recurrent.groups()
            weights = self._existing(name, f"{head}weight_hh{tail}")
            biases = self._existing(f"{head}bias_ih{tail}", f"{head}bias_hh{tail}")
            return Layer(name, weights, biases, {"lst": 4, "gru": 3}.get(operation[:3], 1))
        if _INPUTS_FIRST.search(operation):
            weight = weight.transpose(0, 1)
        biases = self._existing(name.removesuffix("weight") + "bias")
        return Layer(name, [weight], [bias for bias in biases if len(bias) == len(weight)])

    def _follow(self, layer: Layer, operation: str, names: list[str], output: object) -> None:
        if "_norm" in operation:
            kinds = ("running_mean", "weight", "bias")
            found = self._existing(
                *(name for kind in kinds for name in names if name.endswith(kind))
            )
            layer.normalisation = [each for each in found if each.shape == (layer.neurons,)]
            self.latest_output = output
        elif operation.startswith("sigmoid") and (shifts := layer.normalisation or layer.biases):
            layer.sigmoid_bias = shifts[-1]

    def _existing(self, *names: str) -> list[Tensor]:
        return [self.tensors[name].detach() for name in names if name in self.tensors]
