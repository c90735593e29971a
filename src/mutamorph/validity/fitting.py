"""Fits a validator on part of the clean images, and scores the rest for calibration."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from mutamorph.files import StrPath
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import device, in_id_order, read_batches
from mutamorph.subjects.dataset import Dataset
from mutamorph.tables import write_table
from mutamorph.validity import auto, selforacle
from mutamorph.validity.validator import Validator

_MOST_SMALL_IMAGES = {"auto": 6_000, "selforacle": 60_000}
_MOST_PHOTOS = {"auto": 1_000, "selforacle": 2_000}
_SURVEYED = 8
_NOISE_IMAGES, _NOISE_SIDE = 300, 96


def fit_validator(
    clean: Dataset, method: str, epochs: int, seed: int, weights: StrPath, calibration: StrPath
) -> None:
    seed = derive_seed(seed, "validator")
    torch.set_num_threads(1)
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
    validator.save(weights)
    write_table(calibration, pa.table({"score": scores}), notes)


def _usable(images: Tensor) -> Tensor:
    """Without blank images, and without copies, which would reach both parts."""
    is_blank = (images.amax((2, 3)) - images.amin((2, 3))).amax(1) < 1 / 255
    firsts: dict[bytes, int] = {}
    for row in np.flatnonzero(~is_blank.numpy()).tolist():
        firsts.setdefault(blake2b(images[row].numpy().tobytes()).digest(), row)
    return images[list(firsts.values())]


def _scores(validator: Validator, images: Tensor) -> np.ndarray:
    return in_id_order(validator.run([(np.arange(len(images)), images.to(device()))])).numpy()
