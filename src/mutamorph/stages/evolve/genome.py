"""What a search needs from a representation of images."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor


class Genome(ABC):
    """Genes for a set of seed images. `origin` says which seed each row of genes descends from."""

    start: np.ndarray
    """The genes of each seed."""

    @abstractmethod
    def draw(self, genes: Tensor, origin: np.ndarray) -> Tensor:
        """Float NCHW images in [0, 1]."""

    @abstractmethod
    def nudge(
        self, genes: np.ndarray, origin: np.ndarray, chance: np.ndarray, size: np.ndarray
    ) -> None:
        """Adds `size` pixels' worth to one gene a row, picked by two uniform draws in `chance`."""

    def pixels(self, genes: np.ndarray, origin: np.ndarray) -> Tensor:
        with torch.no_grad():
            return to_bytes(self.draw(torch.from_numpy(genes), origin))


def to_bytes(images: Tensor) -> Tensor:
    return images.detach().mul(255).round_().to(torch.uint8)
