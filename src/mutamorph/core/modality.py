"""What a kind of input must say about itself. Importing this loads no torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mutamorph.core.seeding import derive_seed

if TYPE_CHECKING:
    import torch

    from mutamorph.core.dataset import Dataset
    from mutamorph.core.predictor import Batch


class Modality(ABC):
    name: ClassVar[str]
    default_relations: ClassVar[tuple[str, ...]]
    has_pixels: ClassVar[bool] = False
    """Whether inputs are pictures, which the validator can score and a file can show."""

    def decoded(self, dataset: Dataset, rows: np.ndarray) -> Iterator[np.ndarray] | None:
        """Each row's input in turn, or None if `dataset.items` holds them ready."""
        return None

    def seeds(self, seed: int, names: np.ndarray) -> np.ndarray:
        """By name, so that neither shards nor added files change a source's follow-ups."""
        return np.array([derive_seed(seed, name) for name in names], np.int64)

    def digest(self, batch: Batch) -> torch.Tensor:
        """64 bits an input: a random linear hash, which runs where the batch lies."""
        import torch

        content = batch.reshape(-1).view(torch.uint8).view(len(batch), -1)
        if content.shape[1] % 4:
            content = torch.nn.functional.pad(content, (0, -content.shape[1] % 4))
        words = content.view(torch.int32)
        keys = _keys(words.shape[1], batch.device)
        return words.long().mul_(keys).sum(1) ^ derive_seed(*batch.shape[1:])

    def preview(self, value: Any) -> Any:
        """One input, made small enough to keep for the gallery."""
        return value

    @abstractmethod
    def display(self, dataset: Dataset, before: Any, after: Any) -> dict[str, Any]:
        """The gallery's cells for two previews: pictures, or `changes` as (column, old, new)."""


@lru_cache(maxsize=4)
def _keys(count: int, device: torch.device) -> torch.Tensor:
    import torch

    return torch.from_numpy(np.random.PCG64(0).random_raw(count).view(np.int64)).to(device)
