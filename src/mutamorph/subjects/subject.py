"""A subject at run time: its data and its model, each loaded once and on demand."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import nn

from mutamorph.core.dataset import Dataset
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch, Capability
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.data.batches import device, join, read_batches
from mutamorph.data.classes import (
    ClassList,
    numbered_order,
    output_classes,
    spatial_classes,
    training_classes,
    with_output_labels,
)
from mutamorph.data.frames import lowest_codes
from mutamorph.data.modalities import MODALITIES
from mutamorph.data.settings import Split
from mutamorph.models.estimator_probing import estimator_model
from mutamorph.models.estimators import Estimator
from mutamorph.models.model import Model, ShapeError
from mutamorph.models.networks.blueprint import Blueprint, Built
from mutamorph.models.preprocess import for_cropped, preprocess
from mutamorph.models.probing import at_precision, probed
from mutamorph.models.settings import PreprocessConfig
from mutamorph.models.spatial import SpatialModel
from mutamorph.models.transforms import from_function, from_processor


@dataclass(kw_only=True, eq=False)
class Subject(ABC):
    """What steps work on. A config gives one kind, and the arguments of a Python call another."""

    task: Task
    seed: int
    splits: Sequence[Split]
    modality: str
    capabilities: frozenset[Capability]
    preprocessing: PreprocessConfig
    outputs: str = "auto"
    precision: str | None = None
    """Of the model under test. New models train and run in their own."""
    listed: ClassList | None = None
    """The user's own names for the outputs."""
    is_trained_here: bool = False
    is_task_written: bool = True
    """If not, `task` is only the default."""
    _inputs: dict[Split, Dataset] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def read(self, split: Split) -> Dataset: ...

    @abstractmethod
    def load(self) -> Built:
        """The network under test."""

    @abstractmethod
    def build(self) -> Built:
        """A new network to train, drawn from torch's random state."""

    @cached_property
    def model(self) -> Model:
        """The model under test, in evaluation mode on the device."""
        # A factory may leave some weights to chance; every job must get the same ones.
        torch.manual_seed(self.seed)
        model = self.as_model(built := self.load())
        if not self.is_task_written:
            self._check_task(built.task, model)
        if self.precision:
            model = at_precision(model, self.precision, first_inputs(self.inputs("test")))
        return replace(model, is_trained_here=self.is_trained_here)

    def untrained(self, seed: int) -> Model:
        """A new model to train: random weights from `seed`, on a hub's pretrained ones."""
        return replace(self.as_model(self.built(seed), "train"), is_trained_here=True)

    def built(self, seed: int) -> Built:
        if self.task.is_spatial:
            raise MutamorphError(f"This step trains the model, which {self.task.name} cannot.")
        torch.manual_seed(seed)
        if isinstance((built := self.build()).network, Estimator):
            raise MutamorphError("This step trains the model, and so needs a torch.nn.Module.")
        return built

    def as_model(self, built: Built, split: Split = "test") -> Model:
        data = self.inputs(split)
        if isinstance(built.network, Estimator):
            if self.task.name != (built.network.task or self.task.name):
                raise MutamorphError(
                    f"The model was fitted for `task: {built.network.task}`. Set it."
                )
            listed = self.listed.names if self.listed else None
            return estimator_model(built.network, self.task, data, listed, self.outputs)
        try:
            model = as_model(built, self.task, self.preprocessing, data, self.outputs)
        except ShapeError as error:
            if data.min_side or data.max_side not in first_inputs(data).shape[2:]:
                raise
            raise MutamorphError(
                f"{error.args[0]} relations.max_side shrinks images to {data.max_side} pixels. "
                "If the model takes larger ones, raise it or remove it."
            ) from error
        lost = {"gradients"} if model.preprocessing.function else set()
        return replace(model, capabilities=self.capabilities & model.capabilities - lost)

    def dataset(self, split: Split) -> Dataset:
        """A split, labelled by the model's output indices."""
        return labelled_for(self.model, self.inputs(split), self.classes)

    def inputs(self, split: Split) -> Dataset:
        """A split with the data's own labels. It loads no model."""
        if split not in self._inputs:
            self._inputs[split] = self.read(split)
        return self._inputs[split]

    @cached_property
    def classes(self) -> list[str] | None:
        """A name for each output of a classifier."""
        if not self.task.has_classes:
            return None
        model = self.model
        if self.task.is_spatial:
            return spatial_classes(self.listed, model.classes, model.width, self.inputs("test"))
        if self.task.is_exclusive and not (self.listed or model.classes or model.is_trained_here):
            labelled = (data for data in map(self.inputs, self.splits) if data.labels is not None)
            data = next(labelled, None)
            if data and (order := numbered_order(data, model.width, model.predict)):
                return order
        return output_classes(self.listed, model.classes, model.width, self._found)

    @cached_property
    def blueprint(self) -> Blueprint:
        data = self.inputs("train" if "train" in self.splits else "test")
        if data.labels is None:
            raise MutamorphError("data.train has no labels, and training needs them. Add them.")
        classes = training_classes(self.listed, data.classes)
        shape: tuple[int, ...] = ()
        if _has_pixels(data):
            config = _preprocessing(Built(nn.Identity()), self.preprocessing, data)
            shape = tuple(preprocess(first_inputs(data), config).shape[1:])
        outputs = len(classes) if classes else data.labels.shape[1]
        return Blueprint(
            outputs=outputs,
            classes=classes,
            shape=shape,
            columns=data.columns,
            keeps_input_transform=True,
        )

    def _check_task(self, stated: str | None, model: Model) -> None:
        """The default task must not be taken for granted where the model says or may be another."""
        if stated and stated != self.task.name:
            raise MutamorphError(
                f"The model's `problem_type` says that it was trained for `task: {stated}`. Set "
                f"that, or `task: {self.task.name}` to test it as that all the same."
            )
        is_described = stated or self.listed or self.outputs != "auto"
        may_be_either = model.has_one_output and not is_described
        if may_be_either and all(self.inputs(split).labels is None for split in self.splits):
            raise MutamorphError(
                "The model has one output and the data no labels, so it may predict a number or "
                "one of two classes. Set `task` to regression or to classification."
            )

    def _found(self) -> list[str]:
        """The data's class names. A class may be missing from the test split alone."""
        names = self.inputs("test").classes or []
        if len(names) == self.model.width or (names and all(map(str.isdecimal, names))):
            return names
        return max((self.inputs(split).classes or [] for split in self.splits), key=len)


def as_model(
    built: Built, task: Task, wanted: PreprocessConfig, data: Dataset, outputs: str = "auto"
) -> Model:
    """Puts a network on the device and probes it on the first of `data`."""
    network = built.network.to(device()).eval()
    dtype = built.dtype or _network_dtype(network)
    if isinstance(task, SpatialTask):
        return _spatial_model(replace(built, network=network, dtype=dtype), task, wanted, data)
    config = _preprocessing(built, wanted, data) if _has_pixels(data) else wanted
    model = built.runner(
        network, task, data.modality, config, built.classes, dtype=dtype, output=built.output
    )
    model = replace(model, lowest=lowest_codes(data.columns))
    return probed(model, first_inputs(data), outputs, _expected_width(built, data))


def _spatial_model(
    built: Built, task: SpatialTask, wanted: PreprocessConfig, data: Dataset
) -> Model:
    config = built.configure(wanted) if built.configure else _usual_steps(built, wanted, data)
    model = SpatialModel(built.network, task, data.modality, config, built.classes)
    own = replace(model, capabilities=frozenset(), output=built.output)
    return replace(own, dtype=built.dtype or own.dtype).probed(first_inputs(data)[:1])


def labelled_for(model: Model, data: Dataset, classes: list[str] | None) -> Dataset:
    if isinstance(model.network, Estimator):
        model.network.meet(data.columns)
    if classes is not None:
        return with_output_labels(data, classes)
    if model.task.is_spatial:
        return data
    if data.labels is not None and data.labels.shape[1] != model.width:
        raise MutamorphError(
            f"The model has {model.width} outputs, but the labels have {data.labels.shape[1]}. "
            "Check `task` and data.label_column."
        )
    return replace(data, classes=None)


def first_inputs(data: Dataset) -> Batch:
    """At least two rows, so that a model which drops the batch axis shows itself."""
    count = 1 if _has_pixels(data) else min(len(data), 16)
    _, batch = next(iter(read_batches(data, np.arange(count))))
    return join([batch, batch])


def _preprocessing(built: Built, wanted: PreprocessConfig, data: Dataset) -> PreprocessConfig:
    config = _usual_steps(built, wanted, data)
    return for_cropped(config) if data.imagenet_crop else config


def _usual_steps(built: Built, wanted: PreprocessConfig, data: Dataset) -> PreprocessConfig:
    takes = built.preprocess.channels or _network_channels(built.network)
    if wanted.function:
        channels = [wanted.channels] if wanted.channels else [own := _channels(data), 4 - own]
        return from_function(wanted.function, first_inputs(data).shape[2:], channels, takes)
    if built.processor:
        return from_processor(built.preprocess, built.processor, wanted, takes or 3)
    config = wanted.over(built.preprocess)
    return config.model_copy(update={"channels": config.channels or takes or _channels(data)})


def _has_pixels(data: Dataset) -> bool:
    return MODALITIES[data.modality].has_pixels


def _expected_width(built: Built, data: Dataset) -> int | None:
    if classes := built.classes or data.classes:
        return len(classes)
    return None if data.labels is None else data.labels[0].size


def _network_dtype(network: nn.Module) -> torch.dtype:
    """That of its first layer. Norms and scalars are often kept in float32 beside half layers."""
    layers = (weights for weights in network.parameters() if weights.is_floating_point())
    first = next((weights for weights in layers if weights.ndim > 1), None)
    return torch.float32 if first is None or first.dtype.itemsize < 2 else first.dtype


def _network_channels(network: nn.Module) -> int | None:
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.in_channels if first and first.in_channels in (1, 3) else None


def _channels(data: Dataset) -> int:
    """Sets of colour photos hold a few grey ones."""
    rows = np.linspace(0, len(data) - 1, min(len(data), 8)).astype(int)
    return max(batch.shape[1] for _, batch in read_batches(data, rows))
