"""Several models of one architecture, which read and prepare each input once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.predictor import Stream
from mutamorph.core.tasks.base import Task
from mutamorph.data.batches import device, in_id_order
from mutamorph.models.inference import infer
from mutamorph.models.model import Model

# Stands for a regressor's output that is not a number, and keeps statistics finite.
_WORST_ERROR = 1e30


class Ensemble:
    """Every result has the models on its first axis and the inputs on its second, on the CPU."""

    def __init__(self, models: Sequence[Model], task: Task | None = None) -> None:
        self.models, self.task = models, task or models[0].task
        self.passes = 0
        """Images that `margins` sent through one network. A gradient counts as a second pass."""

    def scores(self, stream: Stream) -> Tensor:
        return in_id_order(infer(stream, self.models[0].prepare, self._forward)).transpose(0, 1)

    def errors(self, scores: Tensor, labels: np.ndarray) -> np.ndarray:
        """As the task counts them, and 0 without a label. An answer of NaN is always wrong."""
        errors = self.task.errors(self.task.decide(scores).numpy(), labels)
        worst = 1 if self.task.has_classes else _WORST_ERROR
        errors = np.where(scores.isnan().any(-1).numpy(), worst, np.minimum(errors, worst))
        return np.where(self.task.is_labelled(labels), errors, 0).astype(np.float32)

    def errors_on(self, images: Tensor, labels: Tensor) -> np.ndarray:
        if not len(images):
            return np.zeros((len(self.models), 0), np.float32)
        return self.errors(self._image_scores(images), labels.numpy())

    def margins(self, images: Tensor, labels: Tensor, *, squash: bool = False) -> Tensor:
        """Negative where a model is wrong. Images that need gradients pass as one batch."""
        if not len(images):
            return torch.zeros(len(self.models), 0)
        self.passes += len(images) * len(self.models) * (1 + images.requires_grad)
        margins = self.task.margins(self._image_scores(images), labels, squash=squash)
        return margins.nan_to_num(-1.0, -1.0, -1.0)

    def _image_scores(self, images: Tensor) -> Tensor:
        images = images.to(device())
        if images.requires_grad:
            return self._forward(self.models[0].prepare(images)).transpose(0, 1).cpu()
        return self.scores([(np.arange(len(images)), images)])

    def _forward(self, prepared: Any) -> Tensor:
        return torch.stack([model.scores(prepared) for model in self.models], 1)
