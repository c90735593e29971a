"""Which float32 kernels a network runs on: exact ones, and on a CPU faster ones for inference."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from mutamorph.data.batches import device
from mutamorph.models.torch_private import is_onednn_type, is_under_vmap, onednn_linear

_WORTHWHILE_PRODUCTS = 2**22


@contextmanager
def exact_float32() -> Iterator[None]:
    """Users' code may allow TF32 or bfloat16 at any time. Their rounding would show as failures."""
    backends: Any = torch.backends
    switches = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    if device().type == "cuda":
        switches = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    with ExitStack() as restore:
        # torch has an older switch for products, and refuses to read it once the two disagree.
        with suppress(RuntimeError):
            if (level := torch.get_float32_matmul_precision()) != "highest":
                restore.callback(torch.set_float32_matmul_precision, level)
                torch.set_float32_matmul_precision("highest")
        for switch in switches:
            if (precision := switch.fp32_precision) in ("tf32", "bf16"):
                restore.callback(setattr, switch, "fp32_precision", precision)
                switch.fp32_precision = "ieee"
        yield


def lowered_to(precision: torch.dtype) -> AbstractContextManager[Any]:
    is_lower = precision != torch.float32
    return torch.autocast(device().type, precision) if is_lower else nullcontext()


def has_onednn(dtype: torch.dtype = torch.float32) -> bool:
    usable = device().type == "cpu" and torch.backends.mkldnn.is_available()
    return usable and is_onednn_type(dtype)


def fast_kernels() -> AbstractContextManager[Any]:
    return _FastKernels() if has_onednn() and not torch.is_grad_enabled() else nullcontext()


class _FastKernels(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _SWAPS.get(function, function)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """oneDNN uses the widest vectors on any CPU; MKL, the default, only on Intel's."""
    is_plain = input.dtype == weight.dtype == torch.float32 and weight.ndim == 2
    rows = input.shape[:-1].numel()
    is_large = input.numel() * len(weight) >= _WORTHWHILE_PRODUCTS and rows >= 16
    if is_plain and is_large and not (is_under_vmap() or torch.is_autocast_enabled("cpu")):
        return onednn_linear(input, weight, bias)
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
