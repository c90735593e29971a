"""A subject from the arguments of a Python call."""

import copy
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from mutamorph.api.inputs import Inputs, given_splits
from mutamorph.api.preprocessing import preprocessing_from
from mutamorph.config.load import parse
from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError, suggest
from mutamorph.core.predictor import CAPABILITIES, Capability
from mutamorph.core.tasks.base import NO_CLASS
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.batches import cpu_threads, forked_rng
from mutamorph.data.classes import ClassList
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import Split
from mutamorph.models.estimators import Estimator, is_estimator
from mutamorph.models.input_size import input_size
from mutamorph.models.networks.blueprint import Built
from mutamorph.models.networks.function import Function
from mutamorph.models.networks.sources import build_network, load_network
from mutamorph.models.settings import ModelConfig
from mutamorph.relations.settings import MaxSide, RelationsConfig
from mutamorph.subjects.shrinking import ModelSetup, Shrinking, shrinking, spatial_shrinking
from mutamorph.subjects.subject import Subject

Network = Any
"""A module, a function, an object with `predict_proba` or `predict`, a `source`, or a config's
whole `model`, whose `source` may be any of those."""


class GivenSubject(Subject):
    """With `is_factory`, `model` is a function that builds a new module at each call."""

    def __init__(
        self,
        model: Any,
        splits: Mapping[Split, tuple[Any, Any]],
        *,
        task: str | None = None,
        classes: Sequence[str] | None = None,
        preprocess: Any = None,
        max_side: MaxSide = "auto",
        pixel_range: Sequence[float] | None = None,
        background: str | None = None,
        seed: int = 0,
        is_factory: bool = False,
    ) -> None:
        inputs = splits["test"][0]
        self.modality = inputs.modality if isinstance(inputs, Inputs) else "image"
        self._is_factory = is_factory
        capabilities = self._take(model)
        task = task or (self._network.task if isinstance(self._network, Estimator) else None)
        is_task_written, task = task is not None, task or "classification"
        if task not in TASKS:
            raise MutamorphError(f"task: '{task}' is unknown. {suggest(task, TASKS)}")
        if TASKS[task].is_spatial and not MODALITIES[self.modality].has_pixels:
            raise MutamorphError(f"task: {task} needs `images`.")
        if preprocess is not None and not MODALITIES[self.modality].has_pixels:
            raise MutamorphError("preprocess: it is for images. Make it a part of the model.")
        self._given = given_splits(
            splits,
            TASKS[task],
            keep_transform=preprocess is not None,
            pixel_range=pixel_range,
            background=background,
        )
        test = self._given["test"]
        super().__init__(
            task=TASKS[task],
            seed=seed,
            splits=list(splits),
            modality=test.data.modality,
            capabilities=capabilities,
            preprocessing=preprocessing_from(test.transform if preprocess is None else preprocess),
            is_trained_here=is_factory,
            outputs=self._settings.outputs,
            precision=self._settings.precision,
            is_task_written=is_task_written,
            listed=None if classes is None else ClassList(list(map(str, classes)), "`classes`"),
        )
        self._max_side = parse(RelationsConfig, {"max_side": max_side}).max_side
        self._models: list[ModelSetup] = [(self.config, self.preprocessing)]

    def with_model(self, model: Network, preprocess: Any = None) -> Self:
        """Another model on the same inputs. Another hub's model keeps its own preprocessing."""
        other = copy.copy(self)
        for cached in ("model", "classes"):
            vars(other).pop(cached, None)
        other.capabilities = other._take(model)
        other.outputs, other.precision = other._settings.outputs, other._settings.precision
        source = self.config.source if self.config else None
        if preprocess is not None or (other.config and other.config.is_another_hub_than(source)):
            other.preprocessing = preprocessing_from(preprocess)
        # Both get the same pixels, so those must be enough for either.
        self._models.append((other.config, other.preprocessing))
        self._inputs.clear()
        for subject in (self, other):
            vars(subject).pop("_shrinking", None)
        return other

    @cached_property
    def _shrinking(self) -> Shrinking:
        splits = [given.data for given in self._given.values()]
        if splits[0].imagenet_crop or not MODALITIES[self.modality].has_pixels:
            return Shrinking()
        if self.task.is_spatial:
            return spatial_shrinking(self._max_side, self._models)
        return shrinking(self._max_side, self._models, splits, input_size)

    def crop_for(self, relations: RelationsConfig) -> None:
        """Before any input is read, as a config's relations decide how images are read."""
        crops = relations.imagenet_crop and not self.task.is_spatial
        for split, given in self._given.items():
            data = replace(given.data, imagenet_crop=crops)
            self._given[split] = given._replace(data=data)

    def _take(self, model: Any) -> frozenset[Capability]:
        written = dict(model) if isinstance(model, Mapping) else {"source": model}
        model = written.get("source")
        self._network: Any = model
        self.config: ModelConfig | None = None
        if model is None or isinstance(model, str | os.PathLike):
            paths = {k: os.fspath(v) for k, v in written.items() if isinstance(v, os.PathLike)}
            self.config = self._settings = parse(ModelConfig, written | paths)
            return self.config.capabilities
        self._settings = parse(ModelConfig, written | {"source": "memory:model"})
        for key in sorted(written.keys() - {"source", "output", "outputs", "precision"}):
            raise MutamorphError(f"model: `{key}` needs a `source` that is text. Remove it.")
        is_network = self._is_factory or isinstance(model, nn.Module)
        if not (is_network or MODALITIES[self.modality].has_pixels) and is_estimator(model):
            self._network = Estimator(model)
            return frozenset(["scores"])
        if not callable(model):
            raise MutamorphError(
                f"model: a {type(model).__name__} cannot be called. Give a module, or with "
                "`rows` or `texts` an object with `predict`."
            )
        if is_network:
            return frozenset(CAPABILITIES)
        self._network = Function(model)
        return frozenset(["scores"])

    def read(self, split: Split) -> Dataset:
        if split not in self._given:
            raise MutamorphError(f"This step needs `{split}` inputs. Pass them.")
        data, _, names = self._given[split]
        data = replace(data, **self._shrinking._asdict(), is_spatial=self.task.is_spatial)
        if names is None or data.classes is None or max(map(int, data.classes)) >= len(names):
            return data
        if data.labels is not None and data.labels.ndim == 1:
            numbers = np.array([*map(int, data.classes), NO_CLASS])[data.labels]
            return replace(data, labels=numbers, classes=names)
        return replace(data, classes=names) if len(names) == len(data.classes) else data

    def load(self) -> Built:
        if self.config:
            weights = self.config.weights
            return load_network(
                self.config, self.modality, weights, lambda: self.blueprint, self.task
            )
        return self.build() if self._is_factory else self._built(self._network)

    def build(self) -> Built:
        if self.config:
            return build_network(self.config, self.modality, self.blueprint)
        if not self._is_factory or not isinstance(network := self._network(), nn.Module):
            raise MutamorphError("Training needs a function that returns a new torch.nn.Module.")
        return self._built(network)

    def _built(self, network: nn.Module) -> Built:
        return Built(network, output=self._settings.output)

    @cached_property
    def classes(self) -> list[str] | None:
        """A torch data set numbers its classes as the model that was trained on it does."""
        names = self._given["test"].classes
        is_complete = names and not self.listed and len(names) == self.model.width
        return names if is_complete else super().classes

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """The caller gets the model, the thread count and the random states back as they were."""
        module = self._network if isinstance(self._network, nn.Module) else nn.Identity()
        modes = [(layer, layer.training) for layer in module.modules()]
        learning = [(weights, weights.requires_grad) for weights in module.parameters()]
        home = next(module.parameters(), torch.empty(0)).device
        states: Any = random.getstate(), np.random.get_state()
        try:
            with forked_rng(), cpu_threads(torch.get_num_threads()):
                yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            module.to(home)
            for layer, was_training in modes:
                layer.training = was_training
            for weights, needed_gradients in learning:
                weights.requires_grad_(needed_gradients)
