"""ImageNet-C's corruptions, as the `imagecorruptions` package makes them."""

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.errors import MutamorphError
from mutamorph.relations.draws import own_generators, seed_generators

# These two ignore numpy's global generator.
_TAKE_A_SEED = ("impulse_noise", "glass_blur")


def corruption(images: Tensor, seeds: np.ndarray, *, corruption: str, severity: int) -> Tensor:
    try:
        from imagecorruptions import corrupt
    except ImportError as error:
        raise MutamorphError(
            f"imagenet_c needs a package that cannot be imported ({error}). Run `pip install "
            "imagecorruptions-imaug` (imagenet-c extra). Its OpenCV needs the system's libGL."
        ) from None
    if min(images.shape[2:]) < 32:
        raise MutamorphError(
            f"'{corruption}' needs 32 pixels a side, but got {tuple(images.shape[2:])}. Put it "
            "before any relation that shrinks the image."
        )
    results = []
    with own_generators(images):
        for pixels, seed in zip(images.cpu().numpy(), (seeds % 2**32).tolist(), strict=True):
            seed_generators(seed, images)
            options = {"seed": seed} if corruption in _TAKE_A_SEED else {}
            image = np.ascontiguousarray(pixels.transpose(1, 2, 0))
            results.append(corrupt(image, severity, corruption, **options))
    return torch.from_numpy(np.stack(results).transpose(0, 3, 1, 2).copy()).to(images.device)
