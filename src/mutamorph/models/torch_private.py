"""All that we use of torch's private parts. Check it when torch's version changes."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

__all__ = [
    "argument_names",
    "is_onednn_type",
    "is_under_vmap",
    "is_wrapped",
    "onednn_linear",
    "packed_convolution",
    "tree_map",
    "without_compiler",
]


def is_under_vmap() -> bool:
    """Or under any other transform of `torch.func`."""
    return torch._C._are_functorch_transforms_active()


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def is_onednn_type(dtype: torch.dtype) -> bool:
    """Whether oneDNN has kernels for it on this CPU."""
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_fp16_supported()


def packed_convolution(
    weight: Tensor, bias: Tensor | None, shape: Sequence[int], *geometry: Any, relu: bool = False
) -> Callable[[Tensor], Tensor]:
    """oneDNN's, with the weights put into its order once. It is fast only on inputs of `shape`.

    `geometry` is the padding, stride, dilation and groups.
    """
    onednn, after = torch.ops.mkldnn, "relu" if relu else "none"
    packed = onednn._reorder_convolution_weight(weight, *geometry, shape)
    return lambda x: onednn._convolution_pointwise(x, packed, bias, *geometry, after, [], "")


def is_wrapped(layer: nn.Module) -> bool:
    """By a forward hook, or by `torch.compile`."""
    everywhere = nn.modules.module
    return bool(
        hasattr(layer, "_orig_mod")
        or layer._forward_hooks
        or layer._forward_pre_hooks
        or everywhere._global_forward_hooks
        or everywhere._global_forward_pre_hooks
    )


def argument_names(operator: Any) -> list[str]:
    """Of the target of a node in an exported graph."""
    schema = getattr(operator, "_schema", None)
    return [argument.name for argument in schema.arguments] if schema else []


@cache
def without_compiler(optimizer: Any) -> Any:
    """The same class without the wrappers that import torch's compiler, which takes a second."""
    methods = {
        "add_param_group": inspect.unwrap(optimizer.add_param_group),
        "step": torch.no_grad()(inspect.unwrap(optimizer.step)),
    }
    return type(optimizer.__name__, (optimizer,), methods)
