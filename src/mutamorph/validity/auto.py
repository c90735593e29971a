"""The default score: the share of a thumbnail's variance that a linear autoencoder cannot rebuild.

Brightness and contrast cancel out of it until next to no signal is left, and its best weights have
a closed form.
"""

from math import prod

import torch
from torch import Tensor, nn
from torch.nn import functional

PHOTO_SIZE = (32, 32)
ALWAYS_VALID = 0.3
"""However alike the clean images are, a score up to this is no reason to reject one."""
_MOST_COMPONENTS = 80
_JITTERED_COPIES = 12_000
# Deviations of an affine map's linear part and of its shift, where a side runs from -1 to 1.
_JITTER = (0.07, 0.07, 0.08)
# Half a grey level counts as unexplained in every pixel, so that a blank image scores 1.
_ROUNDING = (0.5 / 255) ** 2
# An image has no signal left below these shares of the usual range and of the usual peak value.
_LEAST_SHARES = (1 / 50, 1 / 20)


class Autoencoder(nn.Module):
    basis: Tensor
    least: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        components = min(_MOST_COMPONENTS, -(-prod(shape) // 6))
        self.register_buffer("basis", torch.zeros(components, prod(shape)))
        self.register_buffer("least", torch.zeros(2))

    def forward(self, images: Tensor) -> Tensor:
        centred = _centred(images)
        variance = torch.linalg.vector_norm(centred, dim=1).square()
        kept = functional.linear(centred, self.basis).square().sum(1)
        unexplained = 1 - kept / (variance + _ROUNDING * centred.shape[1])
        return unexplained.masked_fill((_range_and_peak(images) < self.least).any(1), 1)

    def learn(self, images: Tensor, epochs: int, seed: int) -> None:
        """Learns from slightly warped copies, so that a well-aligned set may still be moved."""
        signal = _range_and_peak(images)
        usual = signal.median(0).values * signal.new_tensor(_LEAST_SHARES)
        # Where some clean images are very faint themselves, that is no reason to reject one.
        self.least = usual.minimum(signal.quantile(0.05, 0) / 2)
        random = torch.Generator().manual_seed(seed)
        copies = images[torch.arange(_JITTERED_COPIES) % len(images)]
        jitter = torch.randn(len(copies), 2, 3, generator=random) * torch.tensor(_JITTER)
        maps = (torch.eye(2, 3) + jitter).to(images.device)
        grids = functional.affine_grid(maps, list(copies.shape), align_corners=False)
        # The warping relations fill with black, which on a light image is a strong new edge.
        warped = [
            functional.grid_sample(part, grid, padding_mode=fill, align_corners=False)
            for part, grid, fill in zip(
                copies.chunk(3), grids.chunk(3), ("border", "border", "zeros"), strict=True
            )
        ]
        rows = functional.normalize(_centred(torch.cat(warped)))
        directions = torch.linalg.eigh((rows.T @ rows).double())[1]
        self.basis = directions[:, -len(self.basis) :].T.float().contiguous()


def _range_and_peak(images: Tensor) -> Tensor:
    pixels = images.detach().flatten(1)
    peak = pixels.amax(1)
    return torch.stack([peak - pixels.amin(1), peak], 1)


def _centred(images: Tensor) -> Tensor:
    pixels = images.flatten(1)
    return pixels - pixels.mean(1, keepdim=True)
