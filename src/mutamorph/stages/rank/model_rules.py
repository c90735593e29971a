"""PRIMA's four model rules. A mutant is a seed: it exists only while its scores are computed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.core.seeding import derive_seed
from mutamorph.stages.rank.layers import Layer
from mutamorph.stages.rank.replay import Replay

SHARE = 0.1
SIGMA = 0.1
_SATURATED = -1e4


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


def draw_mutants(layers: int, per_rule: int, seed: int) -> list[tuple[int, str, int]]:
    """The layer, rule and seed of each mutant, rule by rule."""
    seeds = [(rule, derive_seed(seed, rule, n)) for rule in MODEL_RULES for n in range(per_rule)]
    return [(own % layers, rule, own) for rule, own in seeds]


@torch.no_grad()
def mutant_scores(
    network: nn.Module, layers: list[Layer], run: Callable[[], Tensor], per_rule: int, seed: int
) -> Tensor:
    """What `run` returns under each mutant, rule by rule: inputs x mutants x outputs.

    The output layer is spared, unless it is the only one.
    """
    layers = layers[:-1] or layers
    mutants = draw_mutants(len(layers), per_rule, seed)
    clean = run()
    scores = clean.new_empty(len(clean), len(mutants), clean.shape[1])
    for place, layer in enumerate(layers):
        own = [(n, rule, drawn) for n, (at, rule, drawn) in enumerate(mutants) if at == place]
        replay = Replay(network, layer.name, run)
        if len(own) > 2:
            n, rule, drawn = own.pop(0)
            with mutated(layer, rule, drawn):
                scores[:, n] = replay.record()
            replay.keep_if_it_gives(clean)
        for n, rule, drawn in own:
            with mutated(layer, rule, drawn):
                scores[:, n] = replay()
    return scores
