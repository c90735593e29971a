"""Turns model outputs into features.

An *output* is a vector of class probabilities, of label probabilities or of regression values.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from mutamorph.core.tasks.base import Task
from mutamorph.stages.rank.columns import BINS

Columns = dict[str, Tensor]


def prefixed(prefix: str, columns: Columns) -> Columns:
    return {f"{prefix}.{name}": column for name, column in columns.items()}


def prima_features(task: Task, clean: Tensor, parts: Iterable[Tensor]) -> Columns:
    """One rule's 15 features, from inputs x outputs and parts of inputs x mutants x outputs.

    Regression keeps each mutant's distance, because its bins are scaled by the validation set.
    """
    if not task.has_classes:
        return {"distances": torch.cat([(p - clean[:, None]).abs().mean(2) for p in parts], 1)}
    votes = torch.zeros_like(clean, dtype=torch.long)
    effects = [_effects(task, clean[:, None], mutants, votes) for mutants in parts]
    killed, distance, change = (torch.cat(each, 1) for each in zip(*effects, strict=True))
    bins = (distance * BINS).long().clamp_max(BINS - 1)
    histogram = bins.new_zeros(len(bins), BINS).scatter_add_(1, bins, torch.ones_like(bins))
    return {
        "kills": killed.sum(1),
        "mean_distance": distance.mean(1),
        "confidence_change": change.mean(1),
        "largest_rival": votes.amax(1),
        "rivals": (votes > 0).sum(1),
        **{f"bin_{n}": counts for n, counts in enumerate(histogram.T)},
    }


def _effects(task: Task, clean: Tensor, mutants: Tensor, votes: Tensor) -> tuple[Tensor, ...]:
    """Each mutant's kill, cosine distance and change of confidence. Its rivals join `votes`."""
    if task.is_exclusive:
        top, chosen = clean.argmax(2), mutants.argmax(2)
        killed = chosen != top
        votes.scatter_add_(1, chosen, killed.long())
        change = (mutants.take_along_dim(top[:, None], 2)[..., 0] - clean.amax(2)).abs()
    else:
        flipped = (mutants > 0.5) != (clean > 0.5)
        killed, change = flipped.any(2), (mutants - clean).abs().mean(2)
        votes += flipped.sum(1)
    lengths = (mutants.norm(dim=2) * clean.norm(dim=2)).clamp_min(1e-30)
    return killed, (1 - (mutants @ clean.mT)[..., 0] / lengths).nan_to_num(1).clamp(0, 1), change


def backing(task: Task, clean: Tensor, opinions: Tensor) -> tuple[Tensor, Tensor]:
    """How far `opinions` (inputs x opinions x outputs) back the prediction: support and margin.

    For classes, the predicted one's share and its lead over the best rival. For labels and
    regression values, the mean agreement and the worst. Higher always means more trust.
    """
    clean = clean[:, None]
    if task.is_exclusive:
        top = clean.argmax(2)
        return opinions.take_along_dim(top[..., None], 2)[..., 0], task.margins(opinions, top)
    if task.has_classes:
        agreement = torch.where(clean > 0.5, opinions, 1 - opinions)
        return agreement.mean(2), 2 * agreement.amin(2) - 1
    agreement = -(opinions - clean).abs()
    return agreement.mean(2), agreement.amin(2)


def uncertainty_features(task: Task, scores: Tensor, clean: Tensor) -> Columns:
    if not task.has_classes:
        return {"prediction": clean.mean(1), "magnitude": clean.abs().mean(1)}
    support, margin = backing(task, clean, clean[:, None])
    columns = {
        "deepgini": deepgini(task, clean),
        "support": support[:, 0],
        "margin": margin[:, 0],
        "entropy": torch.special.entr(clean).sum(1),
        "logit_gap": task.margins(scores, task.decide(scores)),
        "top_logit": scores.amax(1),
    }
    if task.is_exclusive:
        return columns | {"class": clean.argmax(1)}
    columns["entropy"] += torch.special.entr(1 - clean).sum(1)
    return columns | {"labels": (clean > 0.5).sum(1)}


def deepgini(task: Task, clean: Tensor) -> Tensor:
    """1 - sum(p^2), summed over the labels of a multi-label model."""
    if not task.is_exclusive:
        return 2 * (clean * (1 - clean)).sum(1)
    # Written in terms of the rivals' share, so that confident inputs do not all round to 0.
    rivals = clean.scatter(1, clean.argmax(1, keepdim=True), 0)
    rest = rivals.sum(1)
    return rest * (2 - rest) - rivals.square().sum(1)


def relation_features(task: Task, clean: Tensor, families: dict[str, Tensor]) -> Columns:
    """From the outputs (inputs x variants x outputs) of families of label-preserving changes.

    A mirror image keeps some labels only, so it stays out of the totals, for the ranker to judge.
    """
    variants = torch.cat([each for name, each in families.items() if name != "mirror"], dim=1)
    support, margin = backing(task, clean, variants)
    columns = {"lowest_support": support.amin(1)}
    if not task.has_classes:
        columns["mean_change"] = -support.mean(1)
    else:
        columns["changed"] = (margin < 0).float().mean(1)
    for name, outputs in {"all": variants, **families}.items():
        support, margin = backing(task, clean, outputs.mean(1, keepdim=True))
        columns |= {f"{name}.support": support[:, 0], f"{name}.margin": margin[:, 0]}
    return columns
