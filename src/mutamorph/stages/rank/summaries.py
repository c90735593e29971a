"""Turns model outputs into features.

An *output* is a vector of class probabilities, of label probabilities or of regression values.
`kind` is the task's name.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.stages.rank.columns import BINS

Columns = dict[str, Tensor]


def prefixed(prefix: str, columns: Columns) -> Columns:
    return {f"{prefix}.{name}": column for name, column in columns.items()}


def prima_features(kind: str, clean: Tensor, mutants: Tensor) -> Columns:
    """One rule's 15 features, from inputs x outputs and inputs x mutants x outputs.

    Regression keeps each mutant's distance, because its bins are scaled by the validation set.
    """
    clean = clean[:, None]
    if kind == "regression":
        return {"distances": (mutants - clean).abs().mean(2)}
    if kind == "multilabel":
        flipped = (mutants > 0.5) != (clean > 0.5)
        killed, votes = flipped.any(2), flipped.sum(1)
        change = (mutants - clean).abs().mean(2)
    else:
        top, chosen = clean.argmax(2), mutants.argmax(2)
        killed = chosen != top
        votes = top.new_zeros(len(clean), clean.shape[2]).scatter_add_(1, chosen, killed.long())
        change = (mutants.take_along_dim(top[:, None], 2)[..., 0] - clean.amax(2)).abs()
    lengths = (mutants.norm(dim=2) * clean.norm(dim=2)).clamp_min(1e-30)
    distance = (1 - (mutants @ clean.mT)[..., 0] / lengths).nan_to_num(1).clamp(0, 1)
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


def backing(kind: str, clean: Tensor, opinions: Tensor) -> tuple[Tensor, Tensor]:
    """How far `opinions` (inputs x opinions x outputs) back the prediction: support and margin.

    For classes, the predicted one's share and its lead over the best rival. For labels and
    regression values, the mean agreement and the worst. Higher always means more trust.
    """
    clean = clean[:, None]
    if kind == "regression":
        agreement = -(opinions - clean).abs()
        return agreement.mean(2), agreement.amin(2)
    if kind == "multilabel":
        agreement = torch.where(clean > 0.5, opinions, 1 - opinions)
        return agreement.mean(2), 2 * agreement.amin(2) - 1
    top = clean.argmax(2, keepdim=True).expand(-1, opinions.shape[1], 1)
    support = opinions.gather(2, top)[..., 0]
    return support, support - opinions.scatter(2, top, -torch.inf).amax(2)


def uncertainty_features(kind: str, scores: Tensor, clean: Tensor) -> Columns:
    if kind == "regression":
        return {"prediction": clean.mean(1), "magnitude": clean.abs().mean(1)}
    support, margin = backing(kind, clean, clean[:, None])
    columns = {"deepgini": deepgini(kind, clean), "support": support[:, 0], "margin": margin[:, 0]}
    entropy = torch.special.entr(clean).sum(1)
    if kind == "multilabel":
        return columns | {
            "entropy": entropy + torch.special.entr(1 - clean).sum(1),
            "logit_gap": scores.abs().amin(1),
            "top_logit": scores.amax(1),
            "labels": (clean > 0.5).sum(1),
        }
    first, second = functional.pad(scores, (2 - min(2, scores.shape[1]), 0)).topk(2).values.T
    return columns | {
        "entropy": entropy,
        "logit_gap": first - second,
        "top_logit": first,
        "class": clean.argmax(1),
    }


def deepgini(kind: str, clean: Tensor) -> Tensor:
    """1 - sum(p^2), summed over the labels of a multi-label model."""
    if kind == "multilabel":
        return 2 * (clean * (1 - clean)).sum(1)
    # Written in terms of the rivals' share, so that confident inputs do not all round to 0.
    rivals = clean.scatter(1, clean.argmax(1, keepdim=True), 0)
    rest = rivals.sum(1)
    return rest * (2 - rest) - rivals.square().sum(1)


def relation_features(kind: str, clean: Tensor, families: dict[str, Tensor]) -> Columns:
    """From the outputs (inputs x variants x outputs) of families of label-preserving changes.

    A mirror image keeps some labels only, so it stays out of the totals, for the ranker to judge.
    """
    variants = torch.cat([each for name, each in families.items() if name != "mirror"], dim=1)
    support, margin = backing(kind, clean, variants)
    columns = {"lowest_support": support.amin(1)}
    if kind == "regression":
        columns["mean_change"] = -support.mean(1)
    else:
        columns["changed"] = (margin < 0).float().mean(1)
    for name, outputs in {"all": variants, **families}.items():
        support, margin = backing(kind, clean, outputs.mean(1, keepdim=True))
        columns |= {f"{name}.support": support[:, 0], f"{name}.margin": margin[:, 0]}
    return columns
