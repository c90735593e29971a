"""Which operators apply to a subject, and with which layers and values."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from mutamorph.core.errors import MutamorphError, some
from mutamorph.core.tasks.base import Task
from mutamorph.models.layers import Layers
from mutamorph.models.recipe import REGRESSION_LOSSES, TrainingConfig
from mutamorph.stages.mutation.mutants import CONTROL, OPERATORS, ORIGINAL, Mutant, Value
from mutamorph.stages.mutation.search import Search, SearchSpace, Span
from mutamorph.stages.mutation.settings import MutationConfig, OperatorConfig

_NO_LAYER = {
    "ACH": "no layer has an activation",
    "ARM": "no layer has an activation",
    "AAL": "every layer has an activation",
    "RAW": "no layer is without a weight penalty",
    "RCW": "training.penalties names no layer",
    "RRW": "training.penalties names no layer",
    "RCD": "the model runs no dropout module",
    "WCI": "the model has no linear or convolutional layer",
    "WAB": "no layer is without a bias",
    "WRB": "no layer has a bias",
}


@dataclass(frozen=True)
class Setup:
    """What decides whether a fault can be injected."""

    task: Task
    recipe: TrainingConfig
    layers: Layers
    class_sizes: np.ndarray
    modality: str


def search_space(config: MutationConfig, subject: str, setup: Setup) -> SearchSpace:
    searches: dict[str, Search] = {}
    skipped: dict[str, str] = {}
    for entry in config.operators:
        if entry.subjects is not None and subject not in entry.subjects:
            continue
        if reason := _obstacle(entry.name, setup):
            skipped[entry.name] = reason
            continue
        search = _search(entry, config.search == "full", setup)
        if earlier := searches.get(entry.name):
            mutants = list(dict.fromkeys(earlier.mutants + search.mutants))
            search = Search(mutants, earlier.span or search.span)
        if search.mutants or search.span:
            searches[entry.name] = search
        else:
            skipped[entry.name] = "each of its values is what the original has"
    return SearchSpace(
        searches, {name: why for name, why in skipped.items() if name not in searches}
    )


def check_applies(mutant: Mutant, setup: Setup) -> None:
    """Any mutant can be asked for by its name, also one that no search lists."""
    if mutant.name in (ORIGINAL, CONTROL):
        return
    if mutant.operator not in OPERATORS:
        raise MutamorphError(f"'{mutant.name}' names no mutant. Write one such as TCL-50.")
    if reason := _obstacle(mutant.operator, setup):
        raise MutamorphError(f"{mutant.name} does not apply: {reason}.")
    if mutant.layer:
        _check_layers(mutant.operator, [mutant.layer], setup)


def most_configurations(space: SearchSpace, suites: int) -> int:
    """A bound: every suite's bisection shares its first two steps, and may then go its own way."""
    spans = [search.span for search in space.searches.values() if search.span]
    halvings = [math.ceil(math.log2(max(1, abs(s.harsh - s.mild) / s.epsilon))) for s in spans]
    bisected = sum(1 + sum(min(suites, 2**step) for step in range(count)) for count in halvings)
    return bisected + sum(len(search.mutants) for search in space.searches.values())


def _obstacle(operator: str, setup: Setup) -> str | None:
    recipe, sizes = setup.recipe, setup.class_sizes
    if OPERATORS[operator].per_layer and not _eligible_layers(operator, setup):
        return _NO_LAYER[operator]
    one_batch = recipe.batch_size * recipe.batches_per_step >= sizes.sum()
    obstacles = [
        (("TCL", "TCO"), len(sizes) < 2, "the training data holds one class"),
        (("TUD",), sizes.min() == sizes.max(), "the training classes are all of one size"),
        (("TAN",), setup.modality != "image", "the inputs are not images"),
        (("HNE",), recipe.epochs == 1, "training has one epoch"),
        (("HDB",), one_batch, "the training set is one batch already"),
        (("RCP", "VRM"), not recipe.patience, "training does not stop early (training.patience)"),
        (("RCP",), recipe.patience == 1, "the patience is 1 already"),
        (("OCG",), not (recipe.clip_norm or recipe.clip_value), "gradients are not clipped"),
    ]
    return next((why for names, holds, why in obstacles if holds and operator in names), None)


def _eligible_layers(operator: str, setup: Setup) -> list[str]:
    layers, penalties = setup.layers, setup.recipe.penalties
    if operator in ("RCD", "RCW", "RRW"):
        return list(layers.dropout if operator == "RCD" else penalties)
    biased = {name for name, layer in layers.trainable.items() if layer.bias is not None}
    having: dict[str, Container[str]] = {
        "ACH": layers.activations,
        "ARM": layers.activations,
        "WRB": biased,
    }
    lacking: dict[str, Container[str]] = {
        "AAL": layers.activations,
        "RAW": penalties,
        "WAB": biased,
    }
    return [
        name
        for name in layers.trainable
        if name in having.get(operator, layers.trainable) and name not in lacking.get(operator, ())
    ]


def _search(entry: OperatorConfig, full: bool, setup: Setup) -> Search:
    operator, span = entry.name, _span(entry.name, setup.recipe)
    if span and full and not entry.values:
        return Search(span=span)
    mutants = []
    for layer in _chosen_layers(entry, full, setup):
        unchanged = _original_value(operator, layer, setup)
        values = entry.values or _listed_values(operator, span, setup)
        changed = [value for value in values if value is None or value != unchanged]
        mutants += [
            Mutant(operator, layer, v).name for v in changed[: None if full or entry.values else 1]
        ]
    return Search(list(dict.fromkeys(mutants)))


def _chosen_layers(entry: OperatorConfig, full: bool, setup: Setup) -> Iterable[str | None]:
    if not OPERATORS[entry.name].per_layer:
        return [None]
    eligible = _eligible_layers(entry.name, setup)
    _check_layers(entry.name, entry.layers or [], setup)
    hidden = [layer for layer in eligible if layer in setup.layers.activations]
    return entry.layers or (eligible if full else (hidden or eligible)[-1:])


def _check_layers(operator: str, layers: list[str], setup: Setup) -> None:
    eligible = _eligible_layers(operator, setup)
    if unfit := [layer for layer in layers if layer not in eligible]:
        raise MutamorphError(
            f"mutation.operators: {operator} does not apply to a layer '{unfit[0]}'. "
            f"Choose from {some(eligible, 20)}."
        )


def _span(operator: str, recipe: TrainingConfig) -> Span | None:
    if OPERATORS[operator].number == "percent":
        return Span(operator, 0, 99 if operator == "TRD" else 100, 5, 2)
    if operator == "HLR":
        # The published search, from 1.0 to 0.001, in proportion to the recipe's own rate.
        rate = recipe.learning_rate
        decimals = 3 - math.floor(math.log10(rate))
        return Span(operator, rate, round(rate / 1000, decimals), rate / 100, decimals)
    counts = {"HNE": recipe.epochs, "RCP": recipe.patience or 1}
    return Span(operator, counts[operator], 1, 1, 0) if operator in counts else None


def _listed_values(operator: str, span: Span | None, setup: Setup) -> Iterable[Value]:
    if span:
        # Two steps of a bisection, so that a later full search can reuse these instances.
        value = span.middle(span.middle(span.mild, span.harsh), span.harsh)
        return [value, span.harsh]
    if operator == "OCG":
        return [float(f"{(setup.recipe.clip_norm or setup.recipe.clip_value or 0) / 100:.6g}")]
    if operator == "LCH" and not setup.task.has_classes:
        return REGRESSION_LOSSES
    return OPERATORS[operator].values or [None]


def _original_value(operator: str, layer: str | None, setup: Setup) -> Value:
    recipe = setup.recipe
    values: dict[str, Value] = {
        "HBS": recipe.batch_size,
        "HLR": recipe.learning_rate,
        "HNE": recipe.epochs,
        "RCP": recipe.patience,
        "LCH": recipe.loss_for(setup.task),
        "OCH": recipe.optimizer,
        "OCG": recipe.clip_norm or recipe.clip_value,
        "ACH": setup.layers.activations.get(layer or ""),
        "RCD": setup.layers.dropout.get(layer or ""),
    }
    return values.get(operator)
