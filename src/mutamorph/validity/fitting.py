"""Fits a validator on part of the clean images, and scores the rest for calibration."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutamorph.core.dataset import Dataset
from mutamorph.core.hashing import content_hash
from mutamorph.core.seeding import derive_seed
from mutamorph.data.batches import cpu_threads, device, in_id_order, read_batches
from mutamorph.validity import auto, selforacle
from mutamorph.validity.calibration import Calibration
from mutamorph.validity.validator import Validator

_MOST_SMALL_IMAGES = {"auto": 6_000, "selforacle": 60_000}
_MOST_PHOTOS = {"auto": 1_000, "selforacle": 2_000}
_SURVEYED = 8
_NOISE_IMAGES, _NOISE_SIDE = 300, 96


@cpu_threads(1)
def fit_validator(
    clean: Dataset, method: str, epochs: int, seed: int
) -> tuple[Validator, Calibration]:
    seed = derive_seed(seed, "validator")
    torch.manual_seed(seed)
    order = np.random.default_rng(seed).permutation(len(clean))
    shapes = np.array([batch.shape[1:] for _, batch in read_batches(clean, order[:_SURVEYED])])
    channels, *size = shapes.max(0).tolist()
    is_small = max(size) <= selforacle.DIGIT_SIDE
    photo_size = (auto if method == "auto" else selforacle).PHOTO_SIZE
    shape = (1 if method == "auto" else channels, *(size if is_small else photo_size))
    validator = Validator(method, shape)
    sample = clean.take(order[: (_MOST_SMALL_IMAGES if is_small else _MOST_PHOTOS)[method]])
    images = _usable(in_id_order((ids, validator.prepare(b)) for ids, b in read_batches(sample)))
    held_out = min(len(images) // 2, max(1000, len(images) // 5))
    scores = np.zeros(0, np.float32)
    if held_out:
        validator.network.learn(images[held_out:].to(device()), epochs, seed)
        scores = _scores(validator, images[:held_out])
    notes: dict[str, Any] = {"method": method, "fitted": len(images) - held_out}
    if method == "auto":
        noise = torch.rand(_NOISE_IMAGES, 1, *np.minimum(size, _NOISE_SIDE))
        notes |= {"floor": auto.ALWAYS_VALID, "ceiling": float(_scores(validator, noise).min())}
    return validator, Calibration(scores, notes)


def _usable(images: Tensor) -> Tensor:
    """Without blank images, and without copies, which would reach both parts."""
    is_blank = (images.amax((2, 3)) - images.amin((2, 3))).amax(1) < 1 / 255
    firsts: dict[bytes, int] = {}
    for row in np.flatnonzero(~is_blank.numpy()).tolist():
        firsts.setdefault(content_hash(images[row].numpy().tobytes()), row)
    return images[list(firsts.values())]


def _scores(validator: Validator, images: Tensor) -> np.ndarray:
    return in_id_order(validator.run([(np.arange(len(images)), images.to(device()))])).numpy()
