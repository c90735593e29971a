"""The one training loop. It trains a network, or several of one architecture as a stack."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import forked_rng
from mutamorph.models.losses import Loss
from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.torch_private import without_compiler

OPTIMIZERS: dict[str, Any] = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
    "adadelta": torch.optim.Adadelta,
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
    "adamax": torch.optim.Adamax,
    "nadam": torch.optim.NAdam,
}
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda _done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


@dataclass(frozen=True)
class Examples:
    inputs: Callable[[np.ndarray], Tensor]
    """From row numbers to what the network takes, on its device."""
    targets: Tensor

    def __len__(self) -> int:
        return len(self.targets)


def fit(
    networks: Sequence[nn.Module],
    examples: Sequence[Examples],
    recipe: TrainingConfig,
    loss: Loss,
    seeds: Sequence[int],
    validation: Examples | None = None,
    forward: Callable[[Tensor], Tensor] | None = None,
) -> list[bool]:
    """Trains each network in place, on its own examples and in its own order.

    Several networks train as a stack, and need equally many examples. `forward` is how the first
    network is called, if not directly. Returns whether each diverged, and leaves it in eval mode.
    """
    objective = _Objective(networks[0], forward, loss, recipe)
    stack = _Stack(objective, networks)
    optimizer = make_optimizer(stack.trainable, recipe)
    shufflers = [np.random.default_rng(seed) for seed in seeds]
    steps = _steps(len(examples[0]), recipe)
    stopping = _EarlyStopping(stack, validation, recipe) if validation and recipe.patience else None
    total = recipe.epochs * len(steps)
    with forked_rng(), progress(None, "training", total=total, unit="step") as bar:
        torch.manual_seed(derive_seed(*seeds))
        for epoch in range(recipe.epochs):
            objective.train()
            orders = [shuffler.permutation(len(examples[0])) for shuffler in shufflers]
            for step, batches in enumerate(steps, epoch * len(steps)):
                for batch, share in batches:
                    losses = stack.losses(examples, [order[batch] for order in orders])
                    (losses * share).sum().backward()
                stack.clip_gradients(recipe)
                rate = recipe.learning_rate * _SCHEDULES[recipe.schedule](step / total)
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
                for parameter in stack.trainable:
                    parameter.grad = None
                bar.update()
            if (stopping and stopping.all_have_stopped()) or all(stack.diverged()):
                break
    if stopping:
        stopping.restore_best()
    stack.unstack()
    return stack.diverged()


def make_optimizer(parameters: list[Tensor], recipe: TrainingConfig) -> torch.optim.Optimizer:
    if not parameters:
        raise MutamorphError("The model has no weights that can be trained. Unfreeze some.")
    options: dict[str, Any] = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
    if recipe.optimizer == "sgd":
        options["momentum"] = recipe.momentum
    elif recipe.optimizer in ("adam", "adamw"):
        options["fused"] = True
    return without_compiler(OPTIMIZERS[recipe.optimizer])(parameters, **options)


def _steps(count: int, recipe: TrainingConfig) -> list[list[tuple[slice, float]]]:
    """An epoch's steps, each as its batches and their shares of the step's inputs."""
    # A last batch of one input joins the one before, since batch norm cannot train on it.
    last_start = max(1, count - (recipe.batch_size > 1))
    edges = [*range(0, last_start, recipe.batch_size), count]
    steps = []
    for first in range(0, len(edges) - 1, recipe.batches_per_step):
        own = edges[first : first + recipe.batches_per_step + 1]
        steps.append([(slice(a, b), (b - a) / (own[-1] - own[0])) for a, b in pairwise(own)])
    return steps


class _Objective(nn.Module):
    """A network's loss on a batch, with its weight penalties while it trains."""

    def __init__(
        self,
        network: nn.Module,
        forward: Callable[[Tensor], Tensor] | None,
        loss: Loss,
        recipe: TrainingConfig,
    ) -> None:
        super().__init__()
        self.network = network
        # Wrapped, so that neither is registered as a second owner of weights.
        self.unpenalised = lambda inputs, targets: loss((forward or network)(inputs), targets)
        self.factor = recipe.penalty_factor
        layers = {name: part for name, part in network.named_modules() if hasattr(part, "weight")}
        for name in recipe.penalties.keys() - layers.keys():
            raise MutamorphError(f"training.penalties: no layer '{name}'. {suggest(name, layers)}")
        self.penalties: list[tuple[Any, str]] = [
            (layers[name], kind) for name, kind in recipe.penalties.items()
        ]

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        value = self.unpenalised(inputs, targets)
        for layer, kind in self.penalties if self.training else ():
            if "l1" in kind:
                value = value + self.factor * layer.weight.abs().sum()
            if "l2" in kind:
                value = value + self.factor * layer.weight.square().sum()
        return value


class _Stack:
    """Networks whose tensors are stacked along a new first axis. A single one is left as it is."""

    def __init__(self, objective: _Objective, networks: Sequence[nn.Module]) -> None:
        self.objective, self.networks = objective, networks
        self.is_single = len(networks) == 1
        self.state = _tensors(networks[0])
        if not self.is_single:
            parameters, buffers = torch.func.stack_module_state([each.train() for each in networks])
            self.state = parameters | buffers
        self.trainable = [tensor for tensor in self.state.values() if tensor.requires_grad]

    def losses(self, examples: Sequence[Examples], rows: Sequence[np.ndarray]) -> Tensor:
        if self.is_single:
            return self.objective(*self._fetch(examples[0], rows[0]))
        if all(own is examples[0] for own in examples):
            parts = self._fetch(examples[0], np.concatenate(rows))
            batch = tuple(part.unflatten(0, (len(rows), -1)) for part in parts)
        else:
            batch = tuple(map(torch.stack, zip(*map(self._fetch, examples, rows), strict=True)))
        state = {f"network.{name}": tensor for name, tensor in self.state.items()}
        each = torch.vmap(torch.func.functional_call, (None, 0, 0), randomness="different")
        return each(self.objective, state, batch)

    def _fetch(self, examples: Examples, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        return examples.inputs(rows), examples.targets[rows].to(self.trainable[0].device)

    def by_instance(self, tensor: Tensor) -> Tensor:
        """A view whose first axis is the instance."""
        return tensor.detach()[None] if self.is_single else tensor.detach()

    def clip_gradients(self, recipe: TrainingConfig) -> None:
        if recipe.clip_value:
            nn.utils.clip_grad_value_(self.trainable, recipe.clip_value)
        if recipe.clip_norm:
            gradients = [self.by_instance(t.grad) for t in self.trainable if t.grad is not None]
            rows = [gradient.reshape(len(gradient), -1).norm(dim=1) for gradient in gradients]
            scale = (recipe.clip_norm / (torch.stack(rows).norm(dim=0) + 1e-6)).clamp(max=1)
            for gradient in gradients:
                gradient.movedim(0, -1).mul_(scale)

    def diverged(self) -> list[bool]:
        count = len(self.networks)
        finite = [self.by_instance(t).isfinite().reshape(count, -1).all(1) for t in self.trainable]
        return (~torch.stack(finite).all(0)).tolist()

    def unstack(self) -> None:
        for index, network in enumerate(self.networks):
            for name, tensor in _tensors(network.eval()).items():
                tensor.detach().copy_(self.by_instance(self.state[name])[index])


class _EarlyStopping:
    """Each instance stops by itself: from then on, what the stack does to it is discarded."""

    def __init__(self, stack: _Stack, validation: Examples, recipe: TrainingConfig) -> None:
        self.stack, self.validation, self.recipe = stack, validation, recipe
        self.best = {name: stack.by_instance(t).clone() for name, t in stack.state.items()}
        self.lowest = np.full(len(stack.networks), np.inf)
        self.waited = np.zeros(len(stack.networks), int)

    def all_have_stopped(self) -> bool:
        losses = self._validation_losses()
        improved = (self.waited < self.recipe.patience) & (losses < self.lowest)
        self.lowest[improved] = losses[improved]
        self.waited = np.where(improved, 0, self.waited + 1)
        chosen = torch.from_numpy(improved)
        for name, tensor in self.stack.state.items():
            self.best[name][chosen] = self.stack.by_instance(tensor)[chosen]
        return bool((self.waited >= self.recipe.patience).all())

    def restore_best(self) -> None:
        # An instance that never had a finite loss has no best weights, and stays diverged.
        found = torch.from_numpy(np.isfinite(self.lowest))
        for name, tensor in self.stack.state.items():
            self.stack.by_instance(tensor)[found] = self.best[name][found]

    @torch.no_grad()
    def _validation_losses(self) -> np.ndarray:
        self.stack.objective.eval()
        count, size, total = len(self.lowest), self.recipe.batch_size, np.zeros(len(self.lowest))
        for rows in np.split(
            np.arange(len(self.validation)), range(size, len(self.validation), size)
        ):
            losses = self.stack.losses([self.validation] * count, [rows] * count)
            total += losses.cpu().numpy() * len(rows)
        return total


def _tensors(network: nn.Module) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}
