"""A plain function of a batch, as a module."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.models.torch_private import tree_map


class Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Tensor) -> Any:
        # A function may call NumPy, and we cannot move what it holds to a GPU.
        outputs = self.function(inputs.cpu() if isinstance(inputs, Tensor) else inputs)
        if isinstance(outputs, list) and outputs and isinstance(outputs[0], Mapping):
            return outputs
        if isinstance(outputs, list) and _has_one_for_each(outputs, inputs):
            return torch.stack(list(map(torch.as_tensor, outputs)))
        return tree_map(lambda one: torch.tensor(one) if _is_numeric(one) else one, outputs)


def _has_one_for_each(outputs: list[Any], inputs: Any) -> bool:
    """Rows of scores or masks, as opposed to a network's several outputs."""
    shapes = [getattr(one, "shape", ()) for one in outputs]
    sides = getattr(inputs, "shape", ())[2:]
    are_masks = len(sides) == 2 and all(len(own) < 4 and own[-2:] == sides for own in shapes)
    return are_masks or any(len(own) < 2 for own in shapes)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
