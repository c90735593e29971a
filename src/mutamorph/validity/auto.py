"""The default score: the share of an image's variance that a linear autoencoder cannot rebuild.

Brightness and contrast cancel out of it, and its best weights have a closed form.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

PHOTO_SIZE = (64, 64)
_PATCH = 4
_COMPONENTS = 4
_BLANK = 2.0


class Autoencoder(nn.Module):
    basis: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("basis", torch.zeros(_COMPONENTS, _PATCH**2))

    def forward(self, images: Tensor) -> Tensor:
        patches = _patches(images)
        variance = patches.square().sum((1, 2))
        kept = (patches @ self.basis.T).square().sum((1, 2))
        return torch.where(variance > 1e-6, 1 - kept / variance, _BLANK).clamp_(min=1e-6)

    def learn(self, images: Tensor, epochs: int, seed: int) -> None:
        patches = _patches(images / 255).flatten(0, 1).double()
        self.basis = torch.linalg.eigh(patches.T @ patches)[1][:, -_COMPONENTS:].T.float()


def _patches(images: Tensor) -> Tensor:
    centred = images - images.mean((2, 3), keepdim=True)
    return functional.unfold(centred.flatten(0, 1)[:, None], _PATCH, stride=_PATCH).mT.reshape(
        len(images), -1, _PATCH**2
    )
