"""The faults that concern the training data or the recipe. Those of layers are in `layers`."""

import sys
from inspect import signature

import numpy as np
import torch
from torch import Tensor

from mutamorph.models.recipe import TrainingConfig
from mutamorph.models.training import OPTIMIZERS, Examples
from mutamorph.stages.mutation.mutants import PENALTIES, Mutant

_REGRESSION_BINS = 10
_NOISE_OFFSETS = 2**20


def mutate_recipe(recipe: TrainingConfig, mutant: Mutant) -> TrainingConfig:
    value, layer = mutant.value, mutant.layer
    changes: dict[str, object] = {}
    match mutant.operator:
        case "HBS":
            changes = {"batch_size": value}
        case "HLR":
            changes = {"learning_rate": value}
        case "HNE":
            changes = {"epochs": value}
        case "HDB":
            # The same gradient as that of one batch, in the memory of a usual one.
            changes = {"batches_per_step": sys.maxsize}
        case "RAW":
            changes = {"penalties": recipe.penalties | {layer: value}}
        case "RCW":
            other = PENALTIES[PENALTIES.index(recipe.penalties[str(layer)]) - 1]
            changes = {"penalties": recipe.penalties | {layer: other}}
        case "RRW":
            changes = {"penalties": {k: v for k, v in recipe.penalties.items() if k != layer}}
        case "RCP":
            changes = {"patience": value}
        case "VRM":
            changes = {"patience": None}
        case "LCH":
            changes = {"loss": value}
        case "OCH":
            rate = signature(OPTIMIZERS[str(value)]).parameters["lr"].default
            changes = {"optimizer": value, "learning_rate": rate, "momentum": 0, "weight_decay": 0}
        case "OCG":
            changes = {"clip_value" if recipe.clip_value else "clip_norm": value}
    return TrainingConfig.model_validate(dict(recipe) | changes)


def label_groups(targets: Tensor) -> np.ndarray:
    """Numbers the classes that occur from 0 up: label sets, or bins of a regression's target."""
    labels = targets.cpu().numpy()
    if labels.dtype.kind == "f":
        first = labels.reshape(len(labels), -1)[:, 0]
        labels = np.digitize(first, np.histogram_bin_edges(first, _REGRESSION_BINS)[1:-1])
    return np.unique(labels, axis=0, return_inverse=True)[1].ravel()


def mutate_examples(examples: Examples, mutant: Mutant, seed: int) -> Examples:
    """Draws the fault afresh for each seed. No input is copied."""
    if mutant.operator not in ("TCL", "TRD", "TUD", "TAN", "TCO"):
        return examples
    random, percent = np.random.default_rng(seed), float(mutant.value or 0)
    everything = np.arange(len(examples))

    def share_of(rows: np.ndarray) -> np.ndarray:
        return random.choice(rows, int(len(rows) * percent / 100 + 1e-9), replace=False)

    if mutant.operator == "TAN":
        return _with_noise(examples, share_of(everything), percent / 100, random)
    groups = label_groups(examples.targets)
    sizes = np.bincount(groups)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    largest, *others = (members[group] for group in np.argsort(-sizes, kind="stable"))
    inputs, labels = everything, everything.copy()
    if mutant.operator == "TCL":
        for row in share_of(largest):
            labels[row] = random.choice(others[random.integers(len(others))])
    elif mutant.operator == "TCO":
        again = share_of(largest)
        inputs, labels = np.r_[inputs, again], np.r_[labels, random.choice(others[0], len(again))]
    else:
        thinned = [r for r in members if mutant.operator == "TRD" or len(r) < sizes.mean()]
        inputs = labels = np.delete(everything, [row for r in thinned for row in share_of(r)])
    return Examples(lambda rows: examples.inputs(inputs[rows]), examples.targets[labels])


def _with_noise(
    examples: Examples, noisy: np.ndarray, strength: float, random: np.random.Generator
) -> Examples:
    """An input's noise is its own window into one long draw: the same in every epoch."""
    sample = examples.inputs(np.arange(1))
    draw = random.standard_normal(sample.numel() + _NOISE_OFFSETS, np.float32)
    noise = torch.from_numpy(draw).to(sample)
    offsets = random.integers(_NOISE_OFFSETS, size=len(examples))
    strengths = torch.zeros(len(examples)).to(sample)
    strengths[noisy] = strength

    def inputs(rows: np.ndarray) -> Tensor:
        clean = examples.inputs(rows)
        flat = clean.flatten(1)
        sigma = flat.std(1, correction=0) * strengths[rows]
        windows = noise.unfold(0, flat.shape[1], 1)[offsets[rows]]
        return clean + (windows * sigma[:, None]).view(clean.shape)

    return Examples(inputs, examples.targets)
