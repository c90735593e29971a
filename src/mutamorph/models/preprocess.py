"""From pixels to what a model takes. Sources and follow-ups go through the same arithmetic."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mutamorph.core.errors import MutamorphError
from mutamorph.core.usercode import load_object
from mutamorph.models.settings import PreprocessConfig


def grey(images: Tensor) -> Tensor:
    """Pillow's luma, byte for byte on uint8."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.float().split(1, dim=1)
    # Every partial sum is a whole number under 2**24, so float32 is exact.
    luma = red.mul(19595).add_(green, alpha=38470).add_(blue, alpha=7471)
    if images.is_floating_point():
        return luma / 65536
    return luma.add_(32768).mul_(2**-16).to(torch.uint8)


def preprocess(images: Tensor, config: PreprocessConfig) -> Tensor:
    """Takes uint8, or floats in [0, 1], through which gradients then flow."""
    if config.channels == 1:
        images = grey(images)
    if config.function:
        return _each(images.expand(-1, config.channels or -1, -1, -1), config.function)
    values, white = images.float(), 1 if images.is_floating_point() else 255
    if config.resize:
        values = _resize(values, config, white)
    if config.crop:
        values = _centre_crop(values, config.crop, config)
    values = values.contiguous().clamp(0, white).div_(white) if config.resize else values / white
    values = values.expand(-1, config.channels or -1, -1, -1)
    if config.mean:
        values = values - _per_channel(config.mean, values, "mean")
    if config.std:
        values = values / _per_channel(config.std, values, "std")
    return values.contiguous()


def _each(images: Tensor, function: str) -> Tensor:
    """Code that was not written for us gets one image at a time, on the CPU."""
    if images.requires_grad:
        raise MutamorphError(
            "This step needs gradients, and none flow through this model's preprocessing function. "
            "Describe it with preprocess.resize, crop, mean and std, or choose another method."
        )
    pixels = (images * 255).round().clamp(0, 255) if images.is_floating_point() else images
    results = list(map(load_object(function), pixels.to("cpu", torch.uint8)))
    if len({result.shape for result in results}) > 1:
        raise MutamorphError("`preprocess` gave several sizes for images of one size. Give one.")
    return torch.stack(results).to(images.device)


def resized_sides(sides: tuple[int, int], config: PreprocessConfig) -> tuple[int, int]:
    size = config.resize or sides
    if isinstance(size, int):
        return size * sides[0] // min(sides), size * sides[1] // min(sides)
    return size


def crop_starts(sides: Sequence[int], crop: Sequence[int], config: PreprocessConfig) -> list[int]:
    """The centre crop's top and left. They are negative where it is padded."""
    margins = (side - kept for side, kept in zip(sides, crop, strict=True))
    return [config.halve(margin) if margin >= 0 else -(-margin // 2) for margin in margins]


def _resize(values: Tensor, config: PreprocessConfig, white: int) -> Tensor:
    sides = values.shape[2], values.shape[3]
    if (size := resized_sides(sides, config)) == sides:
        return values
    if config.interpolation == "nearest":
        return functional.interpolate(values, size, mode="nearest-exact")
    # Pillow changes the width first, and clips what overshoots before it changes the height.
    is_cubic = config.interpolation == "bicubic"
    columns = _resampled(values.reshape(-1, sides[1]).T, size[1], is_cubic)
    rows = (columns.clamp_(0, white) if is_cubic else columns).view(-1, sides[0]).T
    resized = _resampled(rows, size[0], is_cubic).view(size[0], size[1], *values.shape[:2])
    return resized.permute(2, 3, 0, 1)


def _resampled(lines: Tensor, count: int, is_cubic: bool) -> Tensor:
    """Weighted sums of whole lines are several times faster than torch's antialiased kernel."""
    sources, weights = _taps(len(lines), count, is_cubic, lines.device)
    return functional.embedding_bag(
        sources, lines.contiguous(), mode="sum", per_sample_weights=weights
    )


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _taps(length: int, count: int, is_cubic: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each new line, the old ones within reach of Pillow's filter, and their weights."""
    stretch = max(1, length / count)
    centres, reach = (np.arange(count)[:, None] + 0.5) * length / count, (1 + is_cubic) * stretch
    sources = np.floor(centres - reach + 0.5).astype(int) + np.arange(ceil(2 * reach))
    x = np.abs(sources + 0.5 - centres) / stretch
    cubic = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - x / 2) * x - 4) * x + 2)
    weights = cubic if is_cubic else 1 - x
    weights *= (x < 1 + is_cubic) & (sources >= 0) & (sources < length)
    weights /= weights.sum(1, keepdims=True)
    return (
        torch.from_numpy(sources.clip(0, length - 1)).to(device),
        torch.from_numpy(weights).to(device, torch.float32),
    )


def _centre_crop(values: Tensor, size: int | tuple[int, int], config: PreprocessConfig) -> Tensor:
    height, width = (size, size) if isinstance(size, int) else size
    tall, wide = max(0, height - values.shape[2]), max(0, width - values.shape[3])
    if tall or wide:
        values = functional.pad(values, (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2))
    top, left = crop_starts(values.shape[2:], (height, width), config)
    return values[:, :, top : top + height, left : left + width]


def _per_channel(numbers: list[float], values: Tensor, key: str) -> Tensor:
    if len(numbers) not in (1, values.shape[1]):
        raise MutamorphError(
            f"preprocess.{key} has {len(numbers)} numbers for {values.shape[1]} channels. Give "
            "one, or one a channel, or set preprocess.channels."
        )
    return values.new_tensor(numbers).view(-1, 1, 1)


def for_cropped(config: PreprocessConfig) -> PreprocessConfig:
    """For images that are a centre crop already: they are only brought to the model's size."""
    if not config.function:
        return config.model_copy(update={"resize": config.crop or config.resize, "crop": None})
    probes = torch.zeros(2, config.channels or 3, 224, 224, dtype=torch.uint8)
    probes[1, :, :2] = 255
    if torch.equal(*preprocess(probes, config)):
        raise MutamorphError(
            "imagenet_c crops the images, and the model's preprocessing function would crop them "
            "again. Describe it with preprocess.resize, crop, mean and std."
        )
    return config
