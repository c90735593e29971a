"""Faster float32 kernels for inference on a CPU, swapped in without touching the network."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from mutamorph.data.batches import device

_WORTHWHILE_PRODUCTS = 2**22


def fast_kernels() -> AbstractContextManager[Any]:
    usable = device().type == "cpu" and torch.backends.mkldnn.is_available()
    return _FastKernels() if usable and not torch.is_grad_enabled() else nullcontext()


class _FastKernels(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _SWAPS.get(function, function)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """oneDNN uses the widest vectors on any CPU; MKL, the default, only on Intel's."""
    is_plain = input.dtype == weight.dtype == torch.float32 and weight.ndim == 2
    is_large = input.numel() * len(weight) >= _WORTHWHILE_PRODUCTS and len(input) >= 16
    if is_plain and is_large and not torch._C._are_functorch_transforms_active():
        return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
    return functional.linear(input, weight, bias)


def _max_pool(input: Tensor, kernel_size: Any, stride: Any = None, *more: Any, **named: Any) -> Any:
    """torch's own also finds the indices, and is slow unless the channels fill its vectors."""
    halves = kernel_size in (2, (2, 2)) and stride in (None, 2, (2, 2)) and input.ndim == 4
    usual = {"padding": 0, "dilation": 1, "ceil_mode": False, "return_indices": False}
    if not halves or more or named.items() - usual.items():
        return functional.max_pool2d(input, kernel_size, stride, *more, **named)
    rows = torch.maximum(input[:, :, :-1:2], input[:, :, 1::2])
    return torch.maximum(rows[..., :-1:2], rows[..., 1::2])


_SWAPS: dict[Any, Callable[..., Any]] = {
    functional.linear: _linear,
    functional.max_pool2d: _max_pool,
}
