"""The `Predictor` for a detector or a segmenter."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Dataset, objects
from mutamorph.core.errors import MutamorphError
from mutamorph.core.predictor import Batch, Stream
from mutamorph.core.spatial.geometry import Box
from mutamorph.core.tasks.spatial import SpatialTask
from mutamorph.data.batches import read_batches, regroup
from mutamorph.models.extent import extent_of
from mutamorph.models.inference import Fitting
from mutamorph.models.model import Model
from mutamorph.models.outputs import check_task, picked
from mutamorph.models.probing import distance, random_state
from mutamorph.models.torch_private import tree_map

_ROUNDING = 1e-3
_TRIES_IF_IT_DRAWS = 5


@dataclass(frozen=True)
class SpatialModel(Model):
    """It yields arrays of answers in place of scores, placed in the image before preprocessing."""

    task: SpatialTask
    _extents: dict[tuple[int, ...], Box] = field(default_factory=dict, compare=False, repr=False)

    def run(self, stream: Stream, name_of: Callable[[Any], str] = str) -> Stream:
        answers = Fitting(self._answers)
        for ids, batch in regroup(stream):
            try:
                found = answers(batch)
            except MutamorphError as error:
                raise MutamorphError(f"{error} This was at {name_of(ids[0])}.") from error
            yield ids, found

    def predict(self, dataset: Dataset) -> np.ndarray:
        answers = np.empty(len(dataset), object)
        for rows, found in self.run(read_batches(dataset), dataset.names.__getitem__):
            answers[rows] = found
        return answers

    def outputs(self, prepared: Any) -> Tensor:
        """Every number that the network returns, by which two runs can be compared.

        Each part is scaled to at most 1, so that scores count as much as pixels.
        """
        return _numbers(self.call(prepared))

    def as_scores(self, outputs: Tensor) -> Tensor:
        return outputs

    @torch.no_grad()
    def probed(self, images: Batch) -> Self:
        """Passes are costly, so it takes few. `width` is a segmenter's number of classes."""
        prepared, state = self.prepare(images), random_state()
        returned = self.call(prepared)
        draws = not torch.equal(state, random_state())
        self._decoded(returned, images, prepared)
        numbers = _numbers(returned)
        for _ in range(_TRIES_IF_IT_DRAWS * draws):
            if distance(self.outputs(prepared), numbers) > _ROUNDING:
                raise MutamorphError(
                    "The model gave two answers for the same image, so a changed answer would say "
                    "nothing. Call eval() before you export it or wrap it in a function."
                )
        model = replace(self, width=self.task.width_of(picked(returned, self.output)))
        if any(isinstance(layer, torch.nn.Conv2d) for layer in self.network.modules()):
            # A network that calls `view` on its feature maps refuses this faster layout.
            with suppress(MutamorphError):
                faster = replace(model, channels_last=True)
                if distance(faster.outputs(prepared), numbers) <= _ROUNDING:
                    return faster
        return model

    def _answers(self, images: Tensor) -> np.ndarray:
        prepared = self.prepare(images)
        return self._decoded(self.call(prepared), images, prepared)

    def _decoded(self, returned: Any, images: Tensor, prepared: Tensor) -> np.ndarray:
        if (size := (images.shape[2], images.shape[3])) not in self._extents:
            self._extents[size] = extent_of(self.preprocessing, images[:1], prepared.shape[2:])
        returned = picked(returned, self.output)
        check_task(returned, self.task)
        found = self.task.decode(returned, prepared.shape, size=size, extent=self._extents[size])
        if len(found) != len(images):
            raise MutamorphError(
                f"The model returned {len(found)} answers for {len(images)} images. Return "
                f"{self.task.returns}."
            )
        return objects(found)


def _numbers(returned: Any) -> Tensor:
    parts = [torch.zeros(1)]

    def collect(leaf: Any) -> None:
        if isinstance(leaf, Tensor | np.ndarray | int | float):
            values = torch.as_tensor(leaf).float().cpu()
            # Boxes whose scores nearly tie may come in either order.
            flat = values.flatten().sort().values if values.ndim < 3 else values.flatten()
            if flat.any():
                top = flat.nan_to_num(0, 0, 0).abs().amax(0, keepdim=True)
                parts.extend([flat / top, top.log1p() / 10])

    tree_map(collect, returned)
    return torch.cat(parts)
