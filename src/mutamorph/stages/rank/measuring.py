"""Runs the model passes that features need. No label comes near this module."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import device, regroup, take
from mutamorph.models.inference import infer
from mutamorph.models.model import Model
from mutamorph.models.networks.sources import load_network
from mutamorph.models.settings import ModelConfig
from mutamorph.stages.rank import summaries
from mutamorph.stages.rank.layers import Layer, find_layers
from mutamorph.stages.rank.measures import Plan
from mutamorph.stages.rank.model_rules import MODEL_RULES, mutant_scores
from mutamorph.stages.rank.neighbours import Neighbours, neighbour_features
from mutamorph.stages.rank.summaries import Columns, prefixed
from mutamorph.stages.rank.views import Variants, content_keys, view_of
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject, first_inputs

_PARCEL_VALUES = 2**24
Parcel = list[tuple[np.ndarray, Batch]]
"""Batches that are in memory together, and so share the cost of making each mutant."""


@dataclass
class Measured:
    """A row for each input."""

    keys: np.ndarray
    scores: Tensor
    vectors: dict[str, Tensor]
    columns: dict[str, np.ndarray]

    def take(self, rows: np.ndarray) -> Self:
        vectors = {space: each[rows] for space, each in self.vectors.items()}
        columns = {name: each[rows] for name, each in self.columns.items()}
        return type(self)(self.keys[rows], self.scores[rows], vectors, columns)

    def as_neighbours(self, task: Task, labels: np.ndarray) -> Neighbours:
        errors = task.errors(task.decide(self.scores).cpu().numpy(), labels).astype(np.float32)
        vectors = {
            space: functional.normalize(each).half().cpu().numpy()
            for space, each in self.vectors.items()
        }
        return Neighbours(vectors, self.keys, labels, errors)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([part.keys for part in parts]),
            torch.cat([part.scores for part in parts]),
            {name: torch.cat([part.vectors[name] for part in parts]) for name in parts[0].vectors},
            {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns},
        )


class Measurer:
    def __init__(self, subject: Subject, data: Dataset, plan: Plan) -> None:
        self.subject, self.model, self.plan = subject, subject.model, plan
        self.kind = subject.task.name
        self.view = view_of(data, plan)
        self.layers = layers_of(self.model, data) if plan.model_mutants else []
        self.passes = 0

    @torch.no_grad()
    def measure(self, stream: Stream, name_of: Callable[[int], str] = str) -> Measured:
        """All but the neighbour features, in the order of the stream's ids."""
        ids, parts = [], []
        for parcel in parcels(stream):
            ids.append(np.concatenate([own for own, _ in parcel]))
            parts.append(self.look(parcel, name_of))
            parts[-1].columns = self._columns([batch for _, batch in parcel], parts[-1].scores)
        return Measured.joined(parts).take(np.argsort(np.concatenate(ids)))

    @torch.no_grad()
    def look(self, parcel: Parcel, name_of: Callable[[int], str] = str) -> Measured:
        """One pass: keys, scores and vectors, in the parcel's order."""
        batches, width = [batch for _, batch in parcel], self.model.width
        both = self._run(batches, lambda prepared: torch.cat(self.model.embed(prepared), 1))
        # Minus infinity is how a classifier rules a class out.
        scores = both[:, :width].clamp_min(-torch.inf if self.kind == "regression" else -1e4)
        for row in (~scores.isfinite()).any(1).nonzero()[:1]:
            name = name_of(np.concatenate([ids for ids, _ in parcel])[int(row)])
            raise MutamorphError(
                f"The model returned NaN or infinity for {name}. Check its weights and that input."
            )
        vectors = {}
        if "neighbours" in self.plan.groups:
            seen = [self.view.vectors(batch) for batch in batches]
            vectors = {space: torch.cat([each[space] for each in seen]) for space in seen[0]}
            vectors["hidden"] = both[:, width:].nan_to_num(0, 1e4, -1e4)
        self.passes += len(scores)
        return Measured(np.concatenate(list(map(content_keys, batches))), scores, vectors, {})

    def table(self, measured: Measured, known: Neighbours | None, keys: np.ndarray) -> pd.DataFrame:
        """All features. `keys` name each input's source, which is never its neighbour."""
        columns, clean = dict(measured.columns), self._outputs(measured.scores)
        own = torch.tensor(keys, device=clean.device)
        for space, vectors in measured.vectors.items():
            if known is not None:
                found = neighbour_features(self.kind, known, space, vectors, own, clean)
                columns |= _arrays(prefixed(f"neighbours.{space}", found))
        return pd.DataFrame(columns)

    def most_passes(self, batch: Batch) -> int:
        """For an input of this batch. Image mutants that change nothing make it fewer."""
        plan = self.plan
        families = [
            *(self.view.slight_changes(batch) if "relations" in plan.groups else ()),
            *(self.view.mutants(batch) if plan.prima else ()),
        ]
        mutants = len(MODEL_RULES) * plan.model_mutants + len(plan.own_mutants)
        return 1 + mutants + sum(variants.count for _, variants in families)

    def _columns(self, batches: list[Batch], scores: Tensor) -> dict[str, np.ndarray]:
        clean = self._outputs(scores)
        columns = _arrays(
            prefixed("uncertainty", summaries.uncertainty_features(self.kind, scores, clean))
        )
        parts = [
            _arrays(self._input_columns(batch, own))
            for batch, own in zip(batches, clean.split(list(map(len, batches))), strict=True)
        ]
        columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for rule, mutated in self._model_mutants(batches):
            columns |= _arrays(self._prima(rule, clean, self._outputs(mutated)))
        return columns

    def _input_columns(self, batch: Batch, clean: Tensor) -> Columns:
        columns = {}
        if "relations" in self.plan.groups:
            families = dict(self.view.slight_changes(batch))
            outputs = dict(zip(families, self._varied(families.values(), clean), strict=True))
            columns = prefixed("relations", summaries.relation_features(self.kind, clean, outputs))
        for rule, variants in self.view.mutants(batch) if self.plan.prima else ():
            columns |= self._prima(rule, clean, *self._varied([variants], clean))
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

    def _model_mutants(self, batches: list[Batch]) -> Iterator[tuple[str, Tensor]]:
        model, plan = self.model, self.plan

        def under_each(prepared: Any) -> Tensor:
            run = _pass(model, prepared)
            return mutant_scores(model.network, self.layers, run, plan.model_mutants, plan.seed)

        if self.layers:
            scores = self._run(batches, under_each)
            self.passes += scores.shape[0] * scores.shape[1]
            yield from zip(MODEL_RULES, scores.split(plan.model_mutants, dim=1), strict=True)
        if plan.own_mutants:
            own = [self._run(batches, self._own_mutant(path).scores) for path in plan.own_mutants]
            self.passes += len(own) * len(own[0])
            yield "own_mutants", torch.stack(own, dim=1)

    def _own_mutant(self, path: str) -> Model:
        assert isinstance(self.subject, ConfiguredSubject)
        spec = self.subject.spec
        is_exported = Path(path).suffix.lower() in (".pt2", ".onnx")
        config = ModelConfig.model_validate({"source": path}) if is_exported else spec.model
        weights = None if is_exported else path
        built = load_network(config, spec.data.modality, weights, lambda: self.subject.blueprint)
        return self.model.with_network(built.network)

    def _run(self, batches: list[Batch], forward: Callable[[Any], Tensor]) -> Tensor:
        ids = np.split(np.arange(sum(map(len, batches))), np.cumsum(list(map(len, batches)))[:-1])
        results = list(infer(zip(ids, batches, strict=True), self.model.prepare, forward))
        order = np.argsort(np.concatenate([own for own, _ in results]))
        return take(torch.cat([outputs for _, outputs in results]).to(device()), order)

    def _prima(self, rule: str, clean: Tensor, mutated: Tensor) -> Columns:
        return prefixed(f"prima.{rule}", summaries.prima_features(self.kind, clean, mutated))

    def _outputs(self, scores: Tensor) -> Tensor:
        return self.model.task.probabilities(scores).nan_to_num(0, 1e15, -1e15)


def layers_of(model: Model, data: Dataset) -> list[Layer]:
    """With the products of one input."""
    sample = first_inputs(data)
    layers = find_layers(model.network, _pass(model, model.prepare(sample)))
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


def parcels(stream: Stream) -> Iterator[Parcel]:
    parcel: Parcel = []
    values = 0
    for ids, batch in regroup(stream):
        if not isinstance(batch, Tensor):
            # Texts of like length need little padding.
            order = np.argsort(list(map(len, batch)), kind="stable")
            ids, batch = ids[order], batch[order]
        parcel.append((ids, batch))
        values += batch.numel() if isinstance(batch, Tensor) else 0
        if values >= _PARCEL_VALUES:
            yield parcel
            parcel, values = [], 0
    if parcel:
        yield parcel


def _arrays(columns: Columns) -> dict[str, np.ndarray]:
    """A feature with several values for an input becomes a column of arrays."""
    arrays = {name: column.float().cpu().numpy() for name, column in columns.items()}
    return {
        name: array if array.ndim == 1 else np.fromiter(array, object, len(array))
        for name, array in arrays.items()
    }
