"""Fits a validator on part of the clean images, and scores the rest for calibration."""

import numpy as np
import pyarrow as pa
import torch

from mutamorph.files import StrPath
from mutamorph.seeding import derive_seed
from mutamorph.subjects.batches import device, in_id_order, read_batches
from mutamorph.subjects.dataset import Dataset
from mutamorph.tables import write_table
from mutamorph.validity import auto, selforacle
from mutamorph.validity.validator import Validator

_MOST_DIGITS = 60_000
_MOST_PHOTOS = 2_000


def fit_validator(
    clean: Dataset, method: str, epochs: int, seed: int, weights: StrPath, calibration: StrPath
) -> None:
    seed = derive_seed(seed, "validator")
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    order = np.random.default_rng(seed).permutation(len(clean))
    shapes = np.array([batch.shape[1:] for _, batch in read_batches(clean, order[:8])])
    channels, *size = shapes.max(0).tolist()
    is_small = max(size) <= selforacle.DIGIT_SIDE
    photo_size = (auto if method == "auto" else selforacle).PHOTO_SIZE
    validator = Validator(method, (channels, *(size if is_small else photo_size)))
    order = order[: _MOST_DIGITS if is_small else _MOST_PHOTOS]
    held_out, fitted = np.split(order, [min(len(order) // 2, max(500, len(order) // 5))])
    small = (
        (ids, validator.prepare(batch).mul(255).round().byte())
        for ids, batch in read_batches(clean, fitted)
    )
    validator.network.learn(in_id_order(small).to(device()), epochs, seed)
    validator.save(weights)
    scores = (
        in_id_order(validator.run(read_batches(clean, held_out)))
        if len(held_out)
        else torch.zeros(0)
    )
    write_table(calibration, pa.table({"score": scores.numpy()}), {"method": method})
