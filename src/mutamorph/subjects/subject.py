"""A subject at run time: its data and its model, each loaded once and on demand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import nn

from mutamorph.config.data import Modality, Split
from mutamorph.config.model import PreprocessConfig
from mutamorph.config.subjects import SubjectSpec
from mutamorph.errors import MutamorphError
from mutamorph.subjects.batches import Batch, device, join, read_batches
from mutamorph.subjects.classes import listed_classes, output_classes, with_output_labels
from mutamorph.subjects.dataset import Dataset
from mutamorph.subjects.model import Model
from mutamorph.subjects.networks.blueprint import Blueprint, Built
from mutamorph.subjects.networks.sources import build_network, load_network
from mutamorph.subjects.preprocess import preprocess
from mutamorph.subjects.splits import read_split
from mutamorph.subjects.tasks import TASKS, Task


class Subject:
    def __init__(self, spec: SubjectSpec | dict) -> None:
        self.spec = SubjectSpec.model_validate(spec)
        self.task = TASKS[self.spec.task]
        self._splits: dict[Split, Dataset] = {}

    @cached_property
    def model(self) -> Model:
        """The model under test, in evaluation mode on the device."""
        spec = self.spec
        weights = spec.model.weights or spec.trained
        # A factory may leave some weights to chance; every job must get the same ones.
        torch.manual_seed(spec.seed)
        return self._as_model(
            load_network(spec.model, spec.data.modality, weights, lambda: self.blueprint)
        )

    def adopt(self, test: Dataset, built: Built | None, classes: Sequence[str] | None) -> None:
        """Takes inputs, and maybe a network and its class names, that are already in memory."""
        self._splits["test"] = test
        if built:
            self.model = self._as_model(built)
        if classes is not None:
            if len(classes) != self.model.width:
                raise MutamorphError(
                    f"classes: there are {len(classes)} for {self.model.width} outputs. Match them."
                )
            self.classes = list(map(str, classes))

    def untrained(self, seed: int) -> Model:
        """A new model to train: random weights from `seed`, on a hub's pretrained ones."""
        return self._as_model(self.build(seed), "train")

    def build(self, seed: int) -> Built:
        torch.manual_seed(seed)
        return build_network(self.spec.model, self.spec.data.modality, self.blueprint)

    def dataset(self, split: Split) -> Dataset:
        """A split, labelled by the model's output indices."""
        return labelled_for(self.model, self.inputs(split), self.classes)

    def inputs(self, split: Split) -> Dataset:
        """A split with the data's own labels. It loads no model."""
        if split not in self._splits:
            self._splits[split] = read_split(self.spec, split)
        return self._splits[split]

    @cached_property
    def classes(self) -> list[str] | None:
        """A name for each output of a classifier."""
        if self.task.name == "regression":
            return None
        return output_classes(self.spec.data, self.model.classes, self.model.width, self._found)

    @cached_property
    def blueprint(self) -> Blueprint:
        data = self.inputs("train" if self.spec.data.train else "test")
        if data.labels is None:
            raise MutamorphError("data.train has no labels, and training needs them. Add them.")
        classes = listed_classes(self.spec.data) or data.classes
        if classes and not self.spec.data.classes and all(map(str.isdecimal, classes)):
            classes = [str(index) for index in range(max(map(int, classes)) + 1)]
        shape: tuple[int, ...] = ()
        if data.modality == "image":
            channels = self.spec.preprocess.channels or _channels(data)
            config = self.spec.preprocess.model_copy(update={"channels": channels})
            shape = tuple(preprocess(first_inputs(data), config).shape[1:])
        outputs = len(classes) if classes else data.labels.shape[1]
        return Blueprint(outputs=outputs, classes=classes, shape=shape, columns=data.columns)

    def _found(self) -> list[str]:
        """The data's class names. A class may be missing from the test split alone."""
        names = self.inputs("test").classes or []
        if len(names) == self.model.width or (names and all(map(str.isdecimal, names))):
            return names
        return max((self.inputs(split).classes or [] for split in self.spec.data.splits), key=len)

    def _as_model(self, built: Built, split: Split = "test") -> Model:
        spec = self.spec
        return as_model(built, self.task, spec.preprocess, self.inputs(split), spec.model.outputs)


def as_model(
    built: Built, task: Task, wanted: PreprocessConfig, data: Dataset, outputs: str = "auto"
) -> Model:
    """Puts a network on the device and probes it on the first of `data`."""
    modality: Modality = data.modality
    config = wanted.over(built.preprocess)
    if modality == "image" and not config.channels:
        channels = _network_channels(built.network) or _channels(data)
        config = config.model_copy(update={"channels": channels})
    model = Model(built.network.to(device()).eval(), task, modality, config, built.classes)
    return model.probed(first_inputs(data), outputs)


def labelled_for(model: Model, data: Dataset, classes: list[str] | None) -> Dataset:
    if classes is not None:
        return with_output_labels(data, classes)
    if data.labels is not None and data.labels.shape[1] != model.width:
        raise MutamorphError(
            f"The model has {model.width} outputs, but the labels have {data.labels.shape[1]}. "
            "Check `task` and data.label_column."
        )
    return replace(data, classes=None)


def first_inputs(data: Dataset) -> Batch:
    """At least two rows, so that a model which drops the batch axis shows itself."""
    count = 1 if data.modality == "image" else min(len(data), 16)
    _, batch = next(iter(read_batches(data, np.arange(count))))
    return join([batch, batch])


def _network_channels(network: nn.Module) -> int | None:
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first and first.in_channels in (1, 3) else None


def _channels(data: Dataset) -> int:
    """Sets of colour photos hold a few grey ones."""
    rows = np.linspace(0, len(data) - 1, min(len(data), 8)).astype(int)
    return max(batch.shape[1] for _, batch in read_batches(data, rows))
