"""What the nearest labelled inputs say about a prediction. The search is exact, block by block."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.errors import MutamorphError
from mutamorph.core.tasks.base import Task
from mutamorph.models.kernels import fast_kernels
from mutamorph.stages.rank.summaries import Columns, backing

NEAREST = 50
_BLOCK = 2048
_QUERIES = 256
_GATHERED_VALUES = 2**25
_FARTHEST = 2.0
_RIDGE = 0.03


@dataclass
class Neighbours:
    """Labelled inputs. The arrays may be memory maps, of which one block is read at a time."""

    vectors: dict[str, np.ndarray]
    """For each space, inputs x dimensions."""
    keys: np.ndarray
    """Digests of the contents. No input is a neighbour of a query with the same key."""
    labels: np.ndarray
    errors: np.ndarray
    """The model's error on each."""


@dataclass
class Found:
    """Cosine distances, nearest first."""

    rows: Tensor
    distances: Tensor
    to_same: Tensor
    """To the nearest input that carries the predicted label."""
    to_other: Tensor


@torch.no_grad()
def search(
    known: Neighbours, space: str, queries: Tensor, keys: Tensor, predicted: Tensor | None
) -> Found:
    """`predicted` holds class indices; without it `to_same` and `to_other` stay at their most."""
    device, count = queries.device, len(queries)
    best, rows = queries.new_empty(count, 0), keys.new_empty(count, 0)
    same, other = queries.new_full((2, count), 1 - _FARTHEST)
    for start in range(0, len(known.keys), _BLOCK):
        block = slice(start, start + _BLOCK)
        with fast_kernels():
            similarity = functional.linear(queries, _unit(known.vectors[space][block], device))
        block_keys = torch.tensor(known.keys[block], device=device)
        own = torch.isin(block_keys, keys).nonzero()[:, 0]
        similarity[:, own] = similarity[:, own].masked_fill(
            keys[:, None] == block_keys[own], -torch.inf
        )
        top = similarity.topk(min(NEAREST, similarity.shape[1]), sorted=False)
        merged = torch.cat([best, top.values], 1)
        best, kept = merged.topk(min(NEAREST, merged.shape[1]))
        rows = torch.cat([rows, top.indices + start], 1).gather(1, kept)
        if predicted is not None:
            classes, own_class = predicted.unique(return_inverse=True)
            matches = classes[:, None] == torch.tensor(known.labels[block], device=device)
            penalty = matches.float().mul_(2 * _FARTHEST)[own_class]
            other = other.maximum((similarity - penalty).amax(1))
            same = same.maximum(similarity.add_(penalty).amax(1) - 2 * _FARTHEST)
    return Found(rows, (1 - best).clamp_min(0), (1 - same).clamp_min(0), (1 - other).clamp_min(0))


def neighbour_features(
    task: Task, known: Neighbours, space: str, vectors: Tensor, keys: Tensor, clean: Tensor
) -> Columns:
    if known.vectors[space].shape[1] != vectors.shape[1]:
        raise MutamorphError("The ranker was trained for another model. Train a new one.")
    width = max(vectors.shape[1], clean.shape[1])
    step = max(1, min(_QUERIES, _GATHERED_VALUES // (NEAREST * width)))
    parts = [
        _features(task, known, space, functional.normalize(queries.float()), own, outputs)
        for queries, own, outputs in zip(
            vectors.split(step), keys.split(step), clean.split(step), strict=True
        )
    ]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _features(
    task: Task, known: Neighbours, space: str, queries: Tensor, keys: Tensor, clean: Tensor
) -> Columns:
    found = search(known, space, queries, keys, clean.argmax(1) if task.is_exclusive else None)
    rows = found.rows.cpu().numpy()
    # With under 50 labelled inputs, the query's own source is among those found, at infinity.
    usable = found.distances.isfinite()
    distances = found.distances.clamp_max(_FARTHEST)

    def nearest(count: int) -> Tensor:
        chosen = usable & (torch.arange(usable.shape[1], device=usable.device) < count)
        return chosen / chosen.sum(1, keepdim=True).clamp_min(1)

    fit = _local_fit(_unit(known.vectors[space][rows], queries.device), distances, usable)
    fit += (1 - fit.sum(1, keepdim=True)) * nearest(NEAREST)
    weights = torch.stack([nearest(5), nearest(15), nearest(NEAREST), fit], dim=1)
    labels = torch.tensor(known.labels[rows], device=queries.device)
    support, margin = backing(task, clean, _weighted(task, weights, labels, clean.shape[1]))
    errors = torch.tensor(known.errors[rows], device=queries.device)
    columns = {
        **{f"support_{count}": support[:, n] for n, count in enumerate((5, 15, NEAREST))},
        "fit_support": support[:, -1],
        "fit_margin": margin[:, -1],
        "distance": (nearest(10) * distances).sum(1),
        "error": (nearest(15) * errors).sum(1),
    }
    if task.is_exclusive:
        total = found.to_same + found.to_other
        ratio = torch.where(total > 0, found.to_same / total, 0.5)
        columns |= {"distance_to_class": found.to_same, "distance_ratio": ratio}
    return columns


def _local_fit(vectors: Tensor, distances: Tensor, usable: Tensor) -> Tensor:
    """The weights of a kernel ridge regression on each query's neighbours alone.

    It is a second opinion that errs far less often than their plain vote.
    """
    width = 2 * (distances * usable).mean(1, keepdim=True) + 1e-4
    kernel = ((vectors @ vectors.mT - 1).clamp_max(0) / width[..., None]).exp()
    kernel *= usable[:, None] & usable[..., None]
    kernel.diagonal(dim1=1, dim2=2).fill_(1 + _RIDGE)
    return torch.linalg.solve(kernel, (-distances / width).exp() * usable)


def _weighted(task: Task, weights: Tensor, labels: Tensor, outputs: int) -> Tensor:
    if not task.is_exclusive:
        return weights @ labels.float().view(*labels.shape[:2], math.prod(labels.shape[2:]))
    # A label that the model has no output for votes in a column of its own, which is dropped.
    columns = torch.where((labels < 0) | (labels >= outputs), outputs, labels).long()
    votes = weights.new_zeros(*weights.shape[:2], outputs + 1)
    return votes.scatter_add_(2, columns[:, None].expand_as(weights), weights)[..., :outputs]


def _unit(vectors: np.ndarray, device: torch.device) -> Tensor:
    return functional.normalize(torch.tensor(vectors, device=device).float(), dim=-1)
