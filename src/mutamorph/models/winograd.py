"""A 3 x 3 convolution with a quarter of the products: F(4 x 4, 3 x 3) of Lavin and Gray (2016).

oneDNN's own convolution already runs at a CPU's peak, so only fewer products make it faster. Each
6 x 6 tile is transformed, multiplied by the transformed weights at its 36 places, and transformed
back into 4 x 4 outputs. Both transforms are weighted sums of whole pixels, as in `embedding_bag`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mutamorph.data.batches import join
from mutamorph.models.torch_private import packed_convolution

_STEP, _TILE = 4, 6
_PLACES = _TILE * _TILE
# These round several times less than the usual 0, 1 and 2, and give as many zeros.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])
_FEWEST_CHANNELS, _SHORTEST_SIDE = 64, 7
_MOST_TILES, _MOST_IMAGES = 256, 16


def _powers(count: int) -> np.ndarray:
    """Evaluates a polynomial at each point, and at infinity."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


_FORWARD, _BACK = np.linalg.inv(_powers(_TILE)).T.round(12), _powers(_STEP).T
_CONSTANT = np.linalg.pinv(_BACK).sum(1)


def suits(layer: nn.Conv2d, inputs: Tensor) -> bool:
    """With few channels or pixels the transforms cost more than they save."""
    shape = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
    return (
        shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        and inputs.dtype == torch.float32
        and min(layer.in_channels, layer.out_channels) >= _FEWEST_CHANNELS
        and min(inputs.shape[2:]) >= _SHORTEST_SIDE
    )


class Winograd:
    """For images of one size. They go through in parts of one length, which the cache holds."""

    def __init__(self, weight: Tensor, bias: Tensor | None, size: tuple[int, ...]) -> None:
        self.size, channels = size, weight.shape[1]
        self._count, self._forward, self._back = _transforms(*size)
        spread = torch.from_numpy(np.kron(_powers(3), _powers(3))).float()
        # What each place must add, for all outputs to gain the bias.
        shares = torch.from_numpy(np.kron(_CONSTANT, _CONSTANT)).float()
        # A 1 x 1 convolution with a group for each place makes all the products in one call.
        self._products = packed_convolution(
            (spread @ weight.reshape(-1, 9).T).view(-1, channels, 1, 1),
            None if bias is None else shares.outer(bias).view(-1),
            (1, _PLACES * channels, self._forward.starts.numel() // _PLACES, 1),
            *((0, 0), (1, 1), (1, 1), _PLACES),
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        channels, parts = inputs.shape[1], []
        for part in inputs.permute(0, 2, 3, 1).split(self._count):
            tiles = self._forward.of(part.reshape(-1, channels), len(part))
            products = self._products(tiles.view(1, -1, 1, _PLACES * channels).permute(0, 3, 1, 2))
            pixels = self._back.of(products.permute(0, 2, 3, 1).view(len(tiles), -1), len(part))
            parts.append(pixels.view(self._count, *self.size, -1)[: len(part)])
        return join(parts).permute(0, 3, 1, 2)


class _Sums(NamedTuple):
    """Weighted sums of rows. Each field has a row for each image of a part."""

    rows: Tensor
    starts: Tensor
    weights: Tensor

    def of(self, values: Tensor, images: int) -> Tensor:
        """The sums of the images that a short part lacks are zero."""
        rows, weights = self.rows[:images].view(-1), self.weights[:images].view(-1)
        starts = self.starts.view(-1).clamp(max=len(rows))
        return functional.embedding_bag(
            rows, values, starts, mode="sum", per_sample_weights=weights
        )


@lru_cache(maxsize=16)
def _transforms(height: int, width: int) -> tuple[int, _Sums, _Sums]:
    """The number of images to take at once, and the two transforms for that many."""
    down, across = -(-height // _STEP), -(-width // _STEP)
    count = 2 ** int(np.log2(np.clip(_MOST_TILES / (down * across), 1, _MOST_IMAGES)))

    tile_y, tile_x, place, y, x, weights = _terms(down, across, _FORWARD)
    y, x = tile_y * _STEP + y - 1, tile_x * _STEP + x - 1
    places = (tile_y * across + tile_x) * _PLACES + place
    sizes = height * width, down * across * _PLACES
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    forward = _sums((y * width + x)[inside], places[inside], weights[inside], *sizes, count)

    tile_y, tile_x, pixel, y, x, weights = _terms(down, across, _BACK)
    places = (tile_y * across + tile_x) * _PLACES + y * _TILE + x
    y, x = tile_y * _STEP + pixel // _STEP, tile_x * _STEP + pixel % _STEP
    inside = (y < height) & (x < width)
    back = _sums(places[inside], (y * width + x)[inside], weights[inside], *sizes[::-1], count)
    return count, forward, back


def _terms(down: int, across: int, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of `matrix` along both axes of every tile: the tile, the output, the input and the weight."""
    both = np.kron(matrix, matrix)
    tile_y, tile_x, output, source = np.nonzero(np.broadcast_to(both, (down, across, *both.shape)))
    return tile_y, tile_x, output, *np.divmod(source, _TILE), both[output, source]


def _sums(
    rows: np.ndarray, sums: np.ndarray, weights: np.ndarray, taken: int, given: int, count: int
) -> _Sums:
    """For `count` images, each of which takes and gives that many rows."""
    order, images = sums.argsort(kind="stable"), np.arange(count)[:, None]
    starts = np.searchsorted(sums[order], np.arange(given))
    return _Sums(
        torch.from_numpy(rows[order] + images * taken).int(),
        torch.from_numpy(starts + images * len(rows)).int(),
        torch.from_numpy(weights[order]).float().repeat(count, 1),
    )
