"""Runs the model passes that features need. No label comes near this module."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import device, regroup, take
from mutamorph.models.inference import infer
from mutamorph.models.layers import Layer, find_layers
from mutamorph.models.model import Model
from mutamorph.models.networks.sources import load_network
from mutamorph.models.settings import ModelConfig
from mutamorph.stages.rank import summaries
from mutamorph.stages.rank.model_rules import MODEL_RULES, Mutant, draw_mutants, mutant_scores
from mutamorph.stages.rank.neighbours import Neighbours, neighbour_features
from mutamorph.stages.rank.spec import FeatureSpec
from mutamorph.stages.rank.summaries import Columns, prefixed
from mutamorph.stages.rank.views import Variants, content_keys, view_of
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject, first_inputs

_GROUP_VALUES = 2**24
# Outputs of mutants that are held at once, however many classes there are.
_OUTPUT_VALUES = 2**22
Batches = list[tuple[np.ndarray, Batch]]
Forward = Callable[[Any], Tensor]


@dataclass
class Measured:
    """A row for each input."""

    keys: np.ndarray
    scores: Tensor
    vectors: dict[str, Tensor]
    columns: dict[str, np.ndarray]

    def as_neighbours(self, task: Task, labels: np.ndarray) -> Neighbours:
        errors = task.errors(task.decide(self.scores).cpu().numpy(), labels).astype(np.float32)
        vectors = {
            space: functional.normalize(each).half().cpu().numpy()
            for space, each in self.vectors.items()
        }
        # A class that is neither present nor absent lends no support.
        labels = labels > 0 if task.has_classes and not task.is_exclusive else labels
        return Neighbours(vectors, self.keys, labels, errors)

    @classmethod
    def joined(cls, parts: list[Self], order: np.ndarray) -> Self:
        first = parts[0]
        return cls(
            np.concatenate([part.keys for part in parts])[order],
            torch.cat([part.scores for part in parts])[order],
            {name: torch.cat([p.vectors[name] for p in parts])[order] for name in first.vectors},
            {n: np.concatenate([p.columns[n] for p in parts])[order] for n in first.columns},
        )


class Measurer:
    def __init__(self, subject: Subject, data: Dataset, spec: FeatureSpec) -> None:
        self.subject, self.model, self.spec = subject, subject.model, spec
        self.task = subject.task
        self.view = view_of(data, spec)
        self.layers = layers_of(self.model, data) if spec.model_mutants else []
        self.passes = 0

    @torch.no_grad()
    def measure(self, stream: Stream, name_of: Callable[[int], str] = str) -> Measured:
        """All but the neighbour features, in the order of the stream's ids."""
        ids, parts = [], []
        for group in batch_groups(stream):
            ids.append(np.concatenate([own for own, _ in group]))
            parts.append(self.embed(group, name_of))
            parts[-1].columns = self._columns([batch for _, batch in group], parts[-1].scores)
        return Measured.joined(parts, np.argsort(np.concatenate(ids)))

    @torch.no_grad()
    def embed(self, group: Batches, name_of: Callable[[int], str] = str) -> Measured:
        """One pass: keys, scores and vectors, in the group's order."""
        batches, width = [batch for _, batch in group], self.model.width
        both = self._run(batches, lambda prepared: torch.cat(self.model.embed(prepared), 1))
        # Minus infinity is how a classifier rules a class out.
        scores = both[:, :width].clamp_min(-1e4 if self.task.has_classes else -torch.inf)
        for row in (~scores.isfinite()).any(1).nonzero()[:1]:
            name = name_of(np.concatenate([ids for ids, _ in group])[int(row)])
            raise MutamorphError(
                f"The model returned NaN or infinity for {name}. Check its weights and that input."
            )
        vectors = {}
        if "neighbours" in self.spec.groups:
            seen = [self.view.vectors(batch) for batch in batches]
            vectors = {space: torch.cat([each[space] for each in seen]) for space in seen[0]}
            vectors["hidden"] = both[:, width:].nan_to_num(0, 1e4, -1e4)
        return Measured(np.concatenate(list(map(content_keys, batches))), scores, vectors, {})

    def features(
        self, measured: Measured, known: Neighbours | None, keys: np.ndarray
    ) -> dict[str, np.ndarray]:
        """All features. `keys` name each input's source, which is never its neighbour."""
        columns, clean = dict(measured.columns), self._outputs(measured.scores)
        own = torch.tensor(keys, device=clean.device)
        for space, vectors in measured.vectors.items():
            if known is not None:
                found = neighbour_features(self.task, known, space, vectors, own, clean)
                columns |= _arrays(prefixed(f"neighbours.{space}", found))
        return columns

    def most_passes(self, batch: Batch) -> int:
        """For an input of this batch. Image mutants that change nothing make it fewer."""
        mutants = len(MODEL_RULES) * self.spec.model_mutants + len(self.spec.own_mutants)
        return 1 + mutants + self._versions(batch)

    def _versions(self, batch: Batch) -> int:
        families = [
            *(self.view.slight_changes(batch) if "relations" in self.spec.groups else ()),
            *(self.view.mutants(batch) if self.spec.prima else ()),
        ]
        return sum(variants.count for _, variants in families)

    def _columns(self, batches: list[Batch], scores: Tensor) -> dict[str, np.ndarray]:
        clean, parts = self._outputs(scores), []
        for batch, own in zip(batches, clean.split(list(map(len, batches))), strict=True):
            step = 1 + _OUTPUT_VALUES // (clean.shape[1] * (1 + self._versions(batch[:1])))
            for at in (slice(start, start + step) for start in range(0, len(batch), step)):
                parts.append(_arrays(self._input_columns(batch[at], own[at])))
        uncertainty = summaries.uncertainty_features(self.task, scores, clean)
        columns = _arrays(prefixed("uncertainty", uncertainty))
        columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for rule, forwards in self._model_mutants(1 + _OUTPUT_VALUES // clean.numel()):
            outputs = (self._outputs(self._run(batches, forward)) for forward in forwards)
            columns |= _arrays(self._prima(rule, clean, outputs))
        return columns

    def _input_columns(self, batch: Batch, clean: Tensor) -> Columns:
        columns = {}
        if "relations" in self.spec.groups:
            families = dict(self.view.slight_changes(batch))
            outputs = dict(zip(families, self._varied(families.values(), clean), strict=True))
            columns = prefixed("relations", summaries.relation_features(self.task, clean, outputs))
        for rule, variants in self.view.mutants(batch) if self.spec.prima else ():
            columns |= self._prima(rule, clean, self._varied([variants], clean))
        return columns

    def _varied(self, families: Iterable[Variants], clean: Tensor) -> tuple[Tensor, ...]:
        """For each family, inputs x versions x outputs."""
        families = list(families)
        counts = [family.count for family in families]
        outputs = clean[:, None].repeat(1, sum(counts), 1)
        stream = (
            (ids + np.array([0, first]), batch)
            for family, first in zip(families, np.cumsum([0, *counts[:-1]]), strict=True)
            for ids, batch in family.stream()
        )
        for ids, scores in infer(stream, self.model.prepare, self.model.scores):
            outputs[tuple(torch.from_numpy(ids).T)] = self._outputs(scores)
            self.passes += len(ids)
        return outputs.split(counts, dim=1)

    def _model_mutants(self, step: int) -> Iterator[tuple[str, Iterable[Forward]]]:
        """For each rule, functions that give inputs x mutants x scores for `step` mutants."""

        def under(mutants: list[Mutant], prepared: Any) -> Tensor:
            return mutant_scores(mutants, _pass(self.model, prepared))

        def under_own(model: Model, prepared: Any) -> Tensor:
            return model.scores(prepared)[:, None]

        for rule in MODEL_RULES if self.layers else ():
            drawn = draw_mutants(self.layers, rule, self.spec.model_mutants, self.spec.seed)
            yield rule, [partial(under, drawn[at : at + step]) for at in range(0, len(drawn), step)]
        if paths := self.spec.own_mutants:
            yield "own_mutants", (partial(under_own, self._own_mutant(path)) for path in paths)

    def _own_mutant(self, path: str) -> Model:
        if not isinstance(self.subject, ConfiguredSubject):
            raise MutamorphError(
                "This ranker runs mutant files of yours. Use it through the config's `batches`."
            )
        own = self.subject.spec
        is_exported = Path(path).suffix.lower() in (".pt2", ".onnx")
        config = ModelConfig.model_validate({"source": path}) if is_exported else own.model
        weights = None if is_exported else path
        built = load_network(config, own.data.modality, weights, lambda: self.subject.blueprint)
        return self.model.with_network(built.network)

    def _run(self, batches: list[Batch], forward: Forward) -> Tensor:
        ids = np.split(np.arange(sum(map(len, batches))), np.cumsum(list(map(len, batches)))[:-1])
        results = list(infer(zip(ids, batches, strict=True), self.model.prepare, forward))
        order = np.argsort(np.concatenate([own for own, _ in results]))
        outputs = torch.cat([each for _, each in results]).to(device())
        self.passes += outputs.shape[:-1].numel()
        return take(outputs, order)

    def _prima(self, rule: str, clean: Tensor, parts: Iterable[Tensor]) -> Columns:
        return prefixed(f"prima.{rule}", summaries.prima_features(self.task, clean, parts))

    def _outputs(self, scores: Tensor) -> Tensor:
        return self.model.task.probabilities(scores).nan_to_num(0, 1e15, -1e15)


def layers_of(model: Model, data: Dataset) -> list[Layer]:
    """With the products of one input."""
    sample = first_inputs(data)
    layers = find_layers(model.network, _pass(model, model.prepare(sample))).weighted
    for layer in layers:
        layer.products //= len(sample)
    return layers


def _pass(model: Model, prepared: Any) -> Callable[[], Tensor]:
    """Each call gets a copy, because some networks normalise their input in place."""
    if not isinstance(prepared, Tensor):
        return lambda: model.scores(prepared)
    if model.channels_last:
        prepared = prepared.to(memory_format=torch.channels_last)
    return lambda: model.scores(prepared.clone())


def batch_groups(stream: Stream) -> Iterator[Batches]:
    """Batches that are in memory together, and so share the cost of making each mutant."""
    group: Batches = []
    values = 0
    for ids, batch in regroup(stream):
        if not isinstance(batch, Tensor):
            # Texts of like length need little padding.
            order = np.argsort(list(map(len, batch)), kind="stable")
            ids, batch = ids[order], batch[order]
        group.append((ids, batch))
        values += batch.numel() if isinstance(batch, Tensor) else 0
        if values >= _GROUP_VALUES:
            yield group
            group, values = [], 0
    if group:
        yield group


def _arrays(columns: Columns) -> dict[str, np.ndarray]:
    """A feature with several values for an input becomes a column of arrays."""
    arrays = {name: column.float().cpu().numpy() for name, column in columns.items()}
    return {
        name: array if array.ndim == 1 else np.fromiter(array, object, len(array))
        for name, array in arrays.items()
    }
