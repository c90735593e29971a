"""All that we use of torch's private parts. Check it when torch's version changes."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

__all__ = ["argument_names", "is_under_vmap", "onednn_linear", "tree_map"]


def is_under_vmap() -> bool:
    """Or under any other transform of `torch.func`."""
    return torch._C._are_functorch_transforms_active()


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def argument_names(operator: Any) -> list[str]:
    """Of the target of a node in an exported graph."""
    schema = getattr(operator, "_schema", None)
    return [argument.name for argument in schema.arguments] if schema else []
