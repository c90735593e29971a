"""Runs a network again without repeating the modules that finish before a given layer starts."""

from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only


@dataclass
class _Call:
    module: nn.Module
    output: Any
    overwritten: bool = False
    """Whether later code, such as `out += identity`, changes the output in place."""


class Replay:
    """Until `record` is called, and wherever reuse proves unsafe, a call is a plain `run()`."""

    def __init__(self, network: nn.Module, weight_name: str, run: Callable[[], Tensor]) -> None:
        self.network = network
        self.owner = network.get_submodule(weight_name.rpartition(".")[0])
        self.run = run
        self.calls: list[_Call] = []

    def record(self) -> Tensor:
        """One whole pass, which keeps the outputs of the outermost modules before the layer."""
        finished: list[tuple[_Call, list[tuple[Tensor, float]]]] = []
        starts: list[int] = []
        reached = False

        def enter(module: nn.Module, _inputs: Any) -> None:
            nonlocal reached
            starts.append(len(finished))
            reached |= any(each is self.owner for each in (module, *_inlined(module)))

        def leave(module: nn.Module, _inputs: Any, output: Any) -> None:
            start = starts.pop()
            if not reached:
                tensors = [leaf for leaf in tree_leaves(output) if isinstance(leaf, Tensor)]
                versions = [(tensor, _version(tensor)) for tensor in tensors]
                finished[start:] = [(_Call(module, _copy(output)), versions)]

        with ExitStack() as hooks:
            for module in self.network.modules():
                hooks.enter_context(module.register_forward_pre_hook(enter))
                hooks.enter_context(module.register_forward_hook(leave))
            scores = self.run()
        for call, versions in finished if reached else []:
            call.overwritten = any(_version(tensor) != version for tensor, version in versions)
            self.calls.append(call)
        return scores

    def keep_if_it_gives(self, clean: Tensor) -> None:
        """Outputs recorded under a mutant are safe if, with the original weights, nothing differs.

        They are not if a weight is read outside its module, or a module has side effects.
        """
        try:
            safe = torch.allclose(self(), clean, rtol=1e-5, atol=1e-5)
        except Exception:
            safe = False
        if not safe:
            self.calls = []

    def __call__(self) -> Tensor:
        waiting: dict[nn.Module, deque[_Call]] = defaultdict(deque)
        for call in self.calls:
            waiting[call.module].append(call)
        with ExitStack() as undo:
            for module, calls in waiting.items():
                attributes = vars(module)
                if "forward" in attributes:
                    undo.callback(attributes.update, forward=attributes["forward"])
                else:
                    undo.callback(attributes.pop, "forward")
                attributes["forward"] = partial(_recorded, calls, module.forward)
            return self.run()


def _recorded(calls: deque[_Call], forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not calls:
        return forward(*args, **kwargs)
    call = calls.popleft()
    return _copy(call.output) if call.overwritten else call.output


def _inlined(module: nn.Module) -> list[nn.Module]:
    """Attention reads its output projection's weights without ever calling that module."""
    return [module.out_proj] if isinstance(module, nn.MultiheadAttention) else []


def _copy(output: Any) -> Any:
    return tree_map_only(Tensor, torch.clone, output)


def _version(tensor: Tensor) -> float:
    """Inference mode counts no writes; NaN differs from itself, so such outputs are copied."""
    return float("nan") if tensor.is_inference() else tensor._version
