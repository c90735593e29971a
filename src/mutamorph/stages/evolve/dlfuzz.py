"""DLFuzz (Guo, Jiang, Zhao, Chen and Sun, ESEC/FSE 2018): an attack on one mutant's pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from mutamorph.data.batches import device
from mutamorph.models.ensemble import Ensemble
from mutamorph.stages.evolve.found import Found, Inputs, collect
from mutamorph.stages.evolve.genome import to_bytes

_STEP = 0.02
_STEPS = 5
_RUNNERS_UP = 4
_WEIGHT = 0.5
_NEURONS = 10
_ACTIVE = 0.5
_LARGEST_CHANGE = 0.02


def dlfuzz(seeds: Inputs, original: Ensemble, mutant: Ensemble, seed: int) -> Found:
    """Every step's image that the first mutant instance gets wrong and the original right."""
    model, rng = mutant.models[0], np.random.default_rng(seed)
    clean = seeds.images.float() / 255
    origin, images = torch.arange(len(seeds)), clean
    flipped: dict[bytes, tuple[int, Tensor]] = {}
    with _layer_outputs(model.network) as layers:

        def observe(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """The scores, each neuron's mean output, and whether that covers the neuron."""
            layers.clear()
            scores = model.scores(model.prepare(images.to(device()))).cpu()
            mutant.passes += len(images) * (1 + images.requires_grad)
            means = [layer.cpu() for layer in layers] or [scores]
            return scores, torch.cat(means, 1), torch.cat([_active(mean) for mean in means], 1)

        scores, _, active = observe(clean)
        # The label leads, so that a seed which the mutant already fails is not pushed back.
        scores = scores.scatter(1, seeds.labels.long()[:, None], torch.inf)
        order = scores.argsort(1, descending=True)[:, : _RUNNERS_UP + 1]
        hits = active.sum(0)
        while len(origin):
            rarest = np.lexsort([rng.random(len(hits)), hits.numpy()])[:_NEURONS]
            queued_origin, queued_images = [], []
            for _ in range(_STEPS):
                scores, neurons, _ = observe(images.requires_grad_())
                ranked = scores.gather(1, order[origin])
                goal = (
                    _WEIGHT * (ranked[:, 1:].sum() + neurons[:, rarest].sum()) - ranked[:, 0].sum()
                )
                gradient = torch.autograd.grad(goal, images)[0].nan_to_num()
                length = gradient.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-5
                images = (images.detach() + _STEP * gradient / length).clamp(0, 1)
                pixels = to_bytes(images)
                scores, _, active = observe(pixels)
                for row in (scores.argmax(1) != order[origin, 0]).nonzero()[:, 0]:
                    flipped[pixels[row].numpy().tobytes()] = int(origin[row]), pixels[row]
                change = _length(images - clean[origin]) / _length(clean[origin])
                again = (active & (hits == 0)).any(1) & (change < _LARGEST_CHANGE)
                queued_origin.append(origin[again])
                queued_images.append(images[again])
                hits += active.sum(0)
            origin, images = torch.cat(queued_origin), torch.cat(queued_images)
    found = collect(seeds, [row for row, _ in flipped.values()], [i for _, i in flipped.values()])
    kept = found[(original.margins(found.images, found.labels) >= 0).all(0).numpy()]
    return Found(kept, mutant.margins(kept.images, kept.labels, squash=True)[0].numpy())


@contextmanager
def _layer_outputs(network: nn.Module) -> Iterator[list[Tensor]]:
    """A list that gains each layer's output, averaged to one neuron a channel."""
    outputs: list[Tensor] = []

    def record(layer: nn.Module, _: object, output: Tensor) -> None:
        channels = output.movedim(-1, 1) if isinstance(layer, nn.Linear) else output
        outputs.append(channels.reshape(*channels.shape[:2], -1).mean(2))

    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()


def _active(neurons: Tensor) -> Tensor:
    low, high = neurons.detach().aminmax(dim=1, keepdim=True)
    return neurons - low > _ACTIVE * (high - low)


def _length(images: Tensor) -> Tensor:
    return images.flatten(1).norm(dim=1)
