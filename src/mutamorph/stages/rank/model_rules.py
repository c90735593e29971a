"""PRIMA's four model rules. A mutant is a seed: it exists only while its scores are computed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.seeding import derive_seed
from mutamorph.models.layers import Layer

SHARE = 0.1
SIGMA = 0.1
_SATURATED = -1e4
Mutant = tuple[Layer, str, int]
"""The layer, the rule and the seed."""


def _some(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(count, math.ceil(round(SHARE * count, 6)), replace=False, shuffle=False)


def _rows(layer: Layer, rng: np.random.Generator) -> Tensor:
    """The rows, in every gate, of a random share of the neurons."""
    rows = _some(layer.neurons, rng) + layer.neurons * np.arange(layer.gates)[:, None]
    return torch.as_tensor(rows.ravel(), device=layer.weights[0].device)


def gaussian_fuzzing(layer: Layer, rng: np.random.Generator) -> None:
    for weight in layer.weights:
        chosen = _some(weight.numel(), rng)
        noise = np.zeros(weight.numel(), np.float32)
        noise[chosen] = SIGMA * rng.standard_normal(len(chosen), np.float32)
        weight += torch.from_numpy(noise).view(weight.shape).to(weight)


def weight_shuffling(layer: Layer, rng: np.random.Generator) -> None:
    rows = _rows(layer, rng)
    for weight in layer.weights:
        incoming = weight[rows].flatten(1)
        order = rng.permuted(np.indices(incoming.shape)[1], axis=1)
        shuffled = incoming.gather(1, torch.as_tensor(order, device=weight.device))
        weight[rows] = shuffled.view(-1, *weight.shape[1:])


def neuron_block(layer: Layer, rng: np.random.Generator) -> None:
    rows = _rows(layer, rng)
    for tensor in layer.tensors:
        tensor[rows] = 0
    if layer.sigmoid_bias is not None:
        layer.sigmoid_bias[rows] = _SATURATED


def neuron_inverse(layer: Layer, rng: np.random.Generator) -> None:
    rows = _rows(layer, rng)
    for tensor in [*layer.weights, *layer.biases]:
        tensor[rows] *= -1


MODEL_RULES = {
    "gaussian_fuzzing": gaussian_fuzzing,
    "weight_shuffling": weight_shuffling,
    "neuron_block": neuron_block,
    "neuron_inverse": neuron_inverse,
}


@contextmanager
def mutated(layer: Layer, rule: str, seed: int) -> Iterator[None]:
    """Inside the block the network is the mutant; afterwards its weights are as they were."""
    originals = [tensor.clone() for tensor in layer.tensors]
    try:
        MODEL_RULES[rule](layer, np.random.default_rng(seed))
        yield
    finally:
        for tensor, original in zip(layer.tensors, originals, strict=True):
            tensor.copy_(original)


def draw_mutants(layers: list[Layer], rule: str, count: int, seed: int) -> list[Mutant]:
    """The output layer is spared, unless it is the only one."""
    hidden = layers[:-1] or layers
    seeds = [derive_seed(seed, rule, n) for n in range(count)]
    return [(hidden[own % len(hidden)], rule, own) for own in seeds]


@torch.no_grad()
def mutant_scores(mutants: list[Mutant], run: Callable[[], Tensor]) -> Tensor:
    """What `run` returns under each mutant: inputs x mutants x outputs."""
    scores = []
    for mutant in mutants:
        with mutated(*mutant):
            scores.append(run())
    return torch.stack(scores, dim=1)
