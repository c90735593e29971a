"""A faster copy of a convolutional network, for plain inference on a CPU.

Each convolution takes in the batch normalisation, the sum and the ReLU that follow it.
"""

import copy
import inspect
import logging
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mutamorph.core.dataset import Dataset
from mutamorph.data.batches import read_batches
from mutamorph.models import winograd
from mutamorph.models.kernels import has_onednn
from mutamorph.models.model import Model
from mutamorph.models.probing import distance
from mutamorph.models.torch_private import is_wrapped, packed_convolution

_FEWEST_WEIGHTS = 2**17
_ROUNDING, _SPATIAL_ROUNDING = 2e-5, 2e-4
_RELUS = (functional.relu, torch.relu, torch.relu_)


@torch.no_grad()
def fused(model: Model, data: Dataset) -> Model:
    """`model` itself, unless the copy gives its answers to the first of `data` and to noise.

    The copy has other layers, gives no gradients, and misses later changes of the weights.
    """
    if not _is_worthwhile(model):
        return model
    _, first = next(iter(read_batches(data, np.arange(1))))
    noise = torch.randint(256, first.shape, generator=torch.Generator().manual_seed(0))
    # Copying and tracing run the user's code in ways that it was not written for.
    with suppress(Exception):
        sample = model.prepare(torch.cat([first, noise.byte()]))
        # Scores, since the probabilities of a sure model would hide a difference.
        exact = replace(model, precision=torch.float32).scores(sample)
        own = 0 if model.precision == torch.float32 else distance(model.scores(sample), exact)
        tensors = *model.network.parameters(), *model.network.buffers()
        network = nn.Sequential(copy.deepcopy(model.network, {id(one): one for one in tensors}))
        # Winograd's form pays only for whole batches of one size, which these tasks do not get.
        copied = _fuse_parts(network, is_direct=model.task.is_spatial)
        faster = replace(model, network=copied, capabilities=frozenset(["scores"]))
        found = faster.scores(sample)
        rounding = _SPATIAL_ROUNDING if model.task.is_spatial else _ROUNDING
        if found.isfinite().all() and distance(found, exact) <= rounding + 3 * own:
            return faster
    logging.getLogger("mutamorph").info("The model's layers could not be fused, so none are.")
    return model


def _is_worthwhile(model: Model) -> bool:
    layers: list[Any] = list(model.network.modules())
    return (
        has_onednn(model.precision)
        and model.channels_last
        and model.dtype == torch.float32
        and sum(one.weight.numel() for one in layers if _is_convolution(one)) >= _FEWEST_WEIGHTS
        and not any(map(is_wrapped, layers))
    )


def _is_convolution(layer: Any) -> bool:
    return (
        type(layer) is nn.Conv2d
        and layer.padding_mode == "zeros"
        and not isinstance(layer.padding, str)
    )


def _is_frozen_norm(layer: Any) -> bool:
    """As in detectors, where each library has a class of its own for it."""
    return type(layer).__name__.endswith("FrozenBatchNorm2d")


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return _is_frozen_norm(m) or super().is_leaf_module(m, module_qualified_name)


def _fuse_parts(module: nn.Module, is_direct: bool = False) -> nn.Module:
    """Code that branches on its input cannot be traced, but its blocks often can."""
    if not any(_is_convolution(layer) for layer in module.modules() if layer is not module):
        return module
    # The trace of a second parameter would take its default for a tensor.
    if len(inspect.signature(module.forward).parameters) == 1:
        with suppress(Exception):
            traced = fx.GraphModule(module, _Tracer().trace(module))
            vars(module)["forward"] = _fuse(traced, is_direct).forward
            return module
    for child in module.children():
        _fuse_parts(child, is_direct)
    return module


def _fuse(traced: fx.GraphModule, is_direct: bool) -> fx.GraphModule:
    graph, layers = traced.graph, dict(traced.named_modules())

    def layer_of(node: fx.Node | None) -> Any:
        return layers[str(node.target)] if node and node.op == "call_module" else None

    def sole_user(node: fx.Node) -> Any:
        return next(iter(node.users)) if len(node.users) == 1 else None

    for node in [node for node in graph.nodes if type(layer_of(node)) is nn.Identity]:
        node.replace_all_uses_with(node.all_input_nodes[0])
        graph.erase_node(node)
    for node in [node for node in graph.nodes if _is_convolution(layer_of(node))]:
        chain, inputs, step = [node], node.all_input_nodes, _Fused(layer_of(node), is_direct)
        if (after := sole_user(node)) and (norm := _norm(after, layer_of(after), traced)):
            step.weight, step.bias = fuse_conv_bn_weights(step.weight, step.bias, *norm)
            chain.append(after)
        after = sole_user(chain[-1])
        if after and after.target is operator.add and len(after.all_input_nodes) == 2:
            inputs += [other for other in after.all_input_nodes if other is not chain[-1]]
            chain.append(after)
        after = sole_user(chain[-1])
        if after and (after.target in _RELUS or type(layer_of(after)) is nn.ReLU):
            step.has_relu = True
            chain.append(after)
        traced.add_submodule(name := f"fused_{node.name}", step)
        layers[name] = step
        with graph.inserting_after(chain[-1]):
            chain[-1].replace_all_uses_with(graph.call_module(name, tuple(inputs)))
        for done in reversed(chain):
            graph.erase_node(done)
    traced.recompile()
    return traced


def _norm(node: fx.Node, layer: Any, traced: fx.GraphModule) -> tuple[Any, ...] | None:
    """The mean, variance, epsilon, weight and bias, if this is a fixed batch normalisation."""
    own: dict[str, Any]
    if type(layer) is nn.BatchNorm2d:
        own = {"weight": layer.weight, "bias": layer.bias, **dict(layer.named_buffers())}
        own |= {"training": layer.training, "eps": layer.eps}
    elif _is_frozen_norm(layer):
        own = {"training": False, "eps": getattr(layer, "eps", 1e-5), **dict(layer.named_buffers())}
    elif node.target is functional.batch_norm:  # As in timm's layers that also hold the ReLU.
        given = inspect.signature(functional.batch_norm).bind(*node.args, **node.kwargs)
        given.apply_defaults()
        own = {
            key: operator.attrgetter(value.target)(traced)
            if getattr(value, "op", None) == "get_attr"
            else value
            for key, value in list(given.arguments.items())[1:]
        }
    else:
        return None
    found = tuple(map(own.get, ("running_mean", "running_var", "eps", "weight", "bias")))
    is_fixed = found[0] is not None and not any(isinstance(value, fx.Node) for value in found)
    return found if is_fixed and not own["training"] else None


class _Fused(nn.Module):
    def __init__(self, layer: nn.Conv2d, is_direct: bool) -> None:
        super().__init__()
        self.layer, self.has_relu, self._is_direct = layer, False, is_direct
        self.weight: Tensor = layer.weight
        self.bias: Any = layer.bias
        self._winograd: winograd.Winograd | None = None
        self._direct: dict[torch.Size, Callable[[Tensor], Tensor]] = {}

    def forward(self, inputs: Tensor, other: Any = None) -> Tensor:
        is_lowered = torch.is_autocast_enabled("cpu")
        dtype = torch.get_autocast_dtype("cpu") if is_lowered else torch.float32
        inputs, layer = inputs.to(dtype, memory_format=torch.channels_last), self.layer
        is_open = not (self._is_direct or self._winograd or self._direct)
        if is_open and winograd.suits(layer, inputs):
            self._winograd = winograd.Winograd(self.weight, self.bias, inputs.shape[2:])
        if self._winograd and self._winograd.size == inputs.shape[2:]:
            outputs = self._winograd(inputs)
        else:
            if inputs.shape not in self._direct:
                geometry = layer.padding, layer.stride, layer.dilation, layer.groups
                weight, relu = self.weight.to(dtype), self.has_relu and other is None
                packed = packed_convolution(weight, self.bias, inputs.shape, *geometry, relu=relu)
                self._direct = {inputs.shape: packed}
            outputs = self._direct[inputs.shape](inputs)
            if other is None:
                return outputs
        if other is not None:
            is_alike = getattr(other, "shape", 0) == outputs.shape and other.dtype == dtype
            outputs = outputs.add_(other) if is_alike else outputs + other
        return outputs.relu_() if self.has_relu else outputs
