"""Image relations that change values. Each maps uint8 NCHW to the same, as its reference does."""

import io
from functools import lru_cache
from math import comb, cos, radians, sin, sqrt

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from mutamorph.models.preprocess import grey
from mutamorph.relations.maps import occluded

# OpenCV's fixed kernels for sigma 0. Those of 3 and 5 are binomial.
_GAUSSIAN = {size: [comb(size - 1, k) for k in range(size)] for size in (3, 5)}
_GAUSSIAN[7] = [2, 7, 14, 18, 14, 7, 2]
_FOG_GRID = 5
_OCCLUDER = 128


def identity(images: Tensor) -> Tensor:
    return images


def brightness(images: Tensor, *, factor: float) -> Tensor:
    return _to_bytes(images.float().mul_(factor), factor > 1)


def contrast(images: Tensor, *, factor: float) -> Tensor:
    luma = grey(images).flatten(1)
    count = luma.shape[1]
    # float32 sums are fastest, and exact while they stay under 2**24.
    total = luma.sum(1, dtype=torch.float32 if count <= 2**16 else torch.int64).long()
    mean = (2 * total + count) // (2 * count)
    return _blend(mean.float().view(-1, 1, 1, 1), images.float(), factor)


def sharpness(images: Tensor, *, factor: float) -> Tensor:
    height, width = images.shape[2:]
    if min(height, width) < 3:
        return images
    # On the flat buffer a neighbour is a fixed step away, and every operation runs contiguously.
    values = images.float().reshape(-1)
    across = values[:-2].add(values[1:-1]).add_(values[2:])
    inner = slice(width + 1, -width - 1)
    smooth = torch.zeros_like(values)
    total = torch.add(across[: -2 * width], across[width:-width], out=smooth[inner])
    total.add_(across[2 * width :]).add_(values[inner], alpha=4).mul_(1 / 13).round_()
    result = _blend(smooth, values, factor).view(images.shape)
    for edge in (np.s_[:, :, :: height - 1], np.s_[..., :: width - 1]):
        result[edge] = images[edge]
    return result


def saturation(images: Tensor, *, factor: float) -> Tensor:
    return _blend(grey(images).float(), images.float(), factor)


def gamma(images: Tensor, *, exponent: float) -> Tensor:
    table = np.rint(255 * np.linspace(0, 1, 256) ** exponent).astype(np.uint8)
    values = torch.from_numpy(table).to(images.device)
    return values.index_select(0, images.reshape(-1).int()).view(images.shape)


def hue(images: Tensor, *, degrees: float) -> Tensor:
    """Turns each colour about the axis of greys, in 1024ths, which float32 sums exactly."""
    if images.shape[1] == 1:
        return images
    shared, turned = (1 - cos(radians(degrees))) / 3, sin(radians(degrees)) / sqrt(3)
    before, after = (round(1024 * (shared + sign * turned)) / 1024 for sign in (1, -1))
    row = [1 - before - after, after, before]
    mixing = torch.tensor([row[-n:] + row[:-n] for n in range(3)], device=images.device)
    return _to_bytes((mixing @ images.flatten(2).float()).add_(0.5), True).view(images.shape)


def occlusion(images: Tensor, seeds: np.ndarray, *, share: float) -> Tensor:
    (starts, sides), lines = occluded(images.shape[2:], seeds, share), []
    for start, side, length in zip(starts.T, images.shape[2:], sides, strict=True):
        offsets = np.arange(side) - start[:, None]
        is_covered = (offsets >= 0) & (offsets < length)
        lines.append(torch.from_numpy(-is_covered.view(np.uint8)).to(images.device))
    covered = lines[0][:, None, :, None] & lines[1][:, None, None, :]
    return (images & ~covered).bitwise_or_(covered & _OCCLUDER)


def blur(images: Tensor, *, size: int) -> Tensor:
    kernel = _GAUSSIAN[size]
    values = images.to(torch.int16 if size == 3 else torch.int32)
    for axis in (2, 3):
        values = _mirrored_filter(values, kernel, axis)
    shift = 2 * (sum(kernel).bit_length() - 1)
    return values.add_(1 << (shift - 1)).bitwise_right_shift_(shift).to(torch.uint8)


def dilation(images: Tensor, *, size: int) -> Tensor:
    for axis in (2, 3):
        widened, length = images.clone(), images.shape[axis]
        for step in range(1, min(size // 2 + 1, length)):
            for start, other in ((0, step), (step, 0)):
                part = widened.narrow(axis, start, length - step)
                torch.maximum(part, images.narrow(axis, other, length - step), out=part)
        images = widened
    return images


def erosion(images: Tensor, *, size: int) -> Tensor:
    return ~dilation(~images, size=size)


def bit_depth(images: Tensor, *, bits: int) -> Tensor:
    return images & (256 - (1 << (8 - bits)))


def jpeg(images: Tensor, *, quality: int) -> Tensor:
    mode, planes = "L" if images.shape[1] == 1 else "RGB", bytearray()
    for pixels in images.cpu().numpy():
        image, file = Image.merge(mode, [Image.fromarray(plane) for plane in pixels]), io.BytesIO()
        image.save(file, "JPEG", quality=quality)
        image = Image.frombytes(mode, image.size, file.getvalue(), "jpeg", mode, "")
        for band in mode:
            planes += image.tobytes("raw", band)
    return torch.frombuffer(planes, dtype=torch.uint8).view(images.shape).to(images.device)


def noise(images: Tensor, seeds: np.ndarray, *, sigma: float) -> Tensor:
    """Each value draws one of 65,536 equally likely steps, which is faster than a normal draw."""
    count = images[0].numel()
    draws = [np.random.SFC64(seed).random_raw(-(-count // 4)) for seed in seeds.tolist()]
    chosen = torch.from_numpy(np.stack(draws).view(np.uint16)[:, :count].astype(np.int32))
    steps = _noise_steps(sigma).index_select(0, chosen.view(-1)).to(images.device)
    return steps.view(images.shape).add_(images).clamp_(0, 255).to(torch.uint8)


@lru_cache(maxsize=16)
def _noise_steps(sigma: float) -> Tensor:
    quantiles = torch.special.ndtri((torch.arange(2**16).double() + 0.5) / 2**16)
    return (quantiles * 255 * sigma).round().clamp(-255, 255).short()


def fog(images: Tensor, seeds: np.ndarray, *, density: float) -> Tensor:
    """Smooth random patches of white."""
    distinct, rows = np.unique(seeds, return_inverse=True)
    grids = [
        np.random.default_rng(seed).uniform(0.3, 1, (1, _FOG_GRID, _FOG_GRID)) for seed in distinct
    ]
    # Drawn on the CPU and rounded to 256ths, so that every device gives the same bytes.
    smooth = functional.interpolate(
        torch.from_numpy(np.stack(grids)), images.shape[2:], mode="bilinear"
    )
    cover = (smooth * (256 * density)).round().int().to(images.device)[rows]
    return images + ((cover * ~images + 128) >> 8).to(torch.uint8)


def _blend(base: Tensor, values: Tensor, factor: float) -> Tensor:
    """Pillow 12's blend, which cuts the fraction off. Rounding would void stored human checks.

    The product is rounded before the sum, so it must not be fused with it.
    """
    return _to_bytes(values.sub_(base).mul_(factor).add_(base), factor > 1)


def _to_bytes(values: Tensor, may_overflow: bool) -> Tensor:
    # Floats reach bytes several times faster by way of int32.
    return (values.clamp_(0, 255) if may_overflow else values).int().to(torch.uint8)


def _mirrored_filter(values: Tensor, kernel: list[int], axis: int) -> Tensor:
    """Filters the flat buffer, then redoes the few lines whose neighbours lay past an edge."""
    reach, length, step = len(kernel) // 2, values.shape[axis], values.stride(axis)
    flat = values.view(-1)
    result = values * kernel[reach]
    if length > 2 * reach:
        inner = result.view(-1)[reach * step : len(flat) - reach * step]
        for tap, weight in enumerate(kernel):
            if tap != reach:
                inner.add_(flat[tap * step :][: len(inner)], alpha=weight)
    period = max(1, 2 * length - 2)
    for line in {*range(min(reach, length)), *range(max(0, length - reach), length)}:
        weights: dict[int, int] = {}
        for tap, weight in enumerate(kernel):
            position = (line + tap - reach) % period
            position = min(position, period - position)
            weights[position] = weights.get(position, 0) + weight
        edge = result.select(axis, line).zero_()
        for position, weight in weights.items():
            edge.add_(values.select(axis, position), alpha=weight)
    return result
