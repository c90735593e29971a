"""Image relations that lose detail. They sum whole numbers, so all devices give equal bytes."""

from functools import lru_cache
from math import ceil, cos, radians, sin, sqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

REFERENCE_SIDE = 224
# A streak's weights add up to this, so that the weighted sum of bytes fits into an int16.
_STREAK_WEIGHT = 128


def pixel_length(images: Tensor) -> float:
    """How long one pixel of an image with a shorter side of 224 is in these images.

    In small images it shrinks more slowly than the side, or every length would vanish.
    """
    ratio = min(images.shape[2:]) / REFERENCE_SIDE
    return max(ratio, sqrt(ratio))


def defocus_blur(images: Tensor, *, radius: float) -> Tensor:
    """The mean over a disc, as a sum of its rows. The cost grows with the radius, not the area."""
    rows = _disc_rows(radius * pixel_length(images))
    reach = len(rows) - 1
    frame = _Padded(images, reach, rows[0][0] + 1, torch.int32)
    total = torch.zeros_like(frame.shifted(0, 0))
    # Sums along a row grow wider step by step, from the disc's top row to its middle one.
    box, half = frame.along(0).clone(), 0
    for down, (width, inner, outer) in reversed(list(enumerate(rows))):
        for step in range(half + 1, width + 1):
            box.add_(frame.along(-step)).add_(frame.along(step))
        half = max(half, width)
        row = frame.along(-width - 1).add(frame.along(width + 1))
        row = row.mul_(outer).add_(box, alpha=inner)
        for side in {-down, down}:
            total.add_(row[(reach + side) * frame.width :][: len(total)])
    weights = [(2 * width + 1) * inner + 2 * outer for width, inner, outer in rows]
    mean = total.float().mul_(1 / (2 * sum(weights) - weights[0])).add_(0.5).int()
    return frame.cropped(mean)


def motion_blur(images: Tensor, *, length: float, degrees: float) -> Tensor:
    taps = _streak(length * pixel_length(images), degrees)
    tall, wide = np.abs(list(taps)).max(0).tolist()
    frame = _Padded(images, tall, wide, torch.int16)
    total = torch.full_like(frame.shifted(0, 0), _STREAK_WEIGHT // 2)
    for (down, across), weight in taps.items():
        total.add_(frame.shifted(down, across), alpha=weight)
    return frame.cropped(total.bitwise_right_shift_(_STREAK_WEIGHT.bit_length() - 1))


def pixelate(images: Tensor, *, size: float) -> Tensor:
    """Each block takes its mean. Blocks differ by a pixel where the size is no whole number."""
    unit = pixel_length(images)
    block = max(size * unit, 1 + (size - 1) * unit)
    (rows, heights), (columns, widths) = (
        _blocks(side, block, images.device) for side in images.shape[2:]
    )
    planes = images.flatten(0, 1)
    # Whole lines move fastest, so each axis in turn is made the first.
    sums = _block_sums(planes.transpose(0, 1).contiguous(), rows, heights)
    sums = _block_sums(sums.flatten(0, 1).T.contiguous(), columns, widths)
    areas = widths[:, None] * heights.repeat_interleave(len(planes))
    means = sums.div_(areas).add_(0.5).int().to(torch.uint8)
    wide = means.index_select(0, columns).T.contiguous().view(len(heights), len(planes), -1)
    return wide.index_select(0, rows).transpose(0, 1).contiguous().view(images.shape)


def _block_sums(lines: Tensor, blocks: Tensor, sizes: Tensor) -> Tensor:
    offsets = (sizes.cumsum(0) - sizes).long()
    every = torch.arange(len(blocks), device=lines.device)
    return functional.embedding_bag(every, lines.flatten(1).float(), offsets, mode="sum").view(
        len(sizes), *lines.shape[1:]
    )


@lru_cache(maxsize=64)
def _blocks(side: int, block: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """The block of each line, and the lines in each block."""
    count = max(1, min(round(side / block), side - (block > 1)))
    blocks = np.arange(side) * count // side
    sizes = np.bincount(blocks).astype(np.float32)
    return torch.from_numpy(blocks).to(device), torch.from_numpy(sizes).to(device)


class _Padded:
    """Images with their edges repeated, as one flat buffer in which a shift is a slice."""

    def __init__(self, images: Tensor, down: int, across: int, dtype: torch.dtype) -> None:
        padded = functional.pad(images, (across, across, down, down), mode="replicate")
        self.values, self.width = padded.to(dtype).reshape(-1), padded.shape[3]
        self._shape, self._strides, self._across = (
            images.shape,
            padded.contiguous().stride(),
            across,
        )
        self._margin = down * self.width + across

    def shifted(self, down: int, across: int) -> Tensor:
        start = self._margin + down * self.width + across
        return self.values[start : start + len(self.values) - 2 * self._margin]

    def along(self, across: int) -> Tensor:
        """Shifted along the rows, with the padding above and below."""
        return self.values[self._across + across : len(self.values) - self._across + across]

    def cropped(self, shifted: Tensor) -> Tensor:
        return shifted.to(torch.uint8).as_strided(self._shape, self._strides).contiguous()


@lru_cache(maxsize=64)
def _disc_rows(radius: float) -> list[tuple[int, int, int]]:
    """From the middle row outwards: the half width of a row's flat part, the weight there, and
    that of the next pixel on either side."""
    if radius < 1:
        # A disc this small only leaks into the next pixels, by its mean reach to one side.
        leak = 2 * radius / (3 * np.pi)
        middle, edge, corner = (round(4096 * (1 - 2 * leak) ** (2 - n) * leak**n) for n in range(3))
        return [(0, middle, edge), (0, edge, corner)]
    unit = max(1, min(64, int(2**20 / radius**2)))  # As fine as an int32 sum allows.
    lines = np.arange(ceil(radius + 0.5))[:, None] + (np.arange(20) - 9.5) / 20
    rows = []
    for chords in 2 * np.sqrt(np.maximum(0, radius**2 - lines**2)):
        if middle := chords.clip(max=1).mean():
            width, rest = divmod((chords.mean() / middle - 1) / 2, 1)
            rows.append((int(width), round(unit * middle), round(unit * middle * rest)))
    return rows


@lru_cache(maxsize=64)
def _streak(length: float, degrees: float) -> dict[tuple[int, int], int]:
    """The weight of each pixel that a line through the middle one passes."""
    places = (np.arange(_STREAK_WEIGHT) + 0.5) / _STREAK_WEIGHT - 0.5
    # The middle pixel is itself one pixel long, and so any length above 0 reaches past it.
    direction = np.array([-sin(radians(degrees)), cos(radians(degrees))])
    span = max(length, 1 + length / 2) * direction
    taps, weights = np.unique(np.rint(places[:, None] * span), axis=0, return_counts=True)
    return {(int(y), int(x)): int(w) for (y, x), w in zip(taps, weights, strict=True)}
