"""The table of modalities: images, texts and table rows. Reading a config loads no Pillow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mutamorph.core.dataset import Column, Dataset, ImageFile
from mutamorph.core.hashing import content_hash
from mutamorph.core.modality import Modality
from mutamorph.core.seeding import derive_seed
from mutamorph.core.words import clip

if TYPE_CHECKING:
    from torch import Tensor

_LOSSLESS_SIDE, _THUMBNAIL_SIDE = 64, 224
_MOST_LETTERS, _MOST_NAME, _MOST_COLUMNS = 300, 120, 8


class Images(Modality):
    name = "image"
    default_relations = (
        *("rotation", "brightness", "sharpness", "contrast", "blur", "shear", "translation"),
    )
    has_pixels = True

    def decoded(self, dataset: Dataset, rows: np.ndarray) -> Iterator[np.ndarray] | None:
        from mutamorph.data.images import imagenet_crop, pixels_of, to_pillow

        if dataset.imagenet_crop:
            whole = self.decoded(replace(dataset, max_side=None, imagenet_crop=False), rows)
            return map(imagenet_crop, whole or (dataset.items[row] for row in rows))
        items, side = dataset.items, dataset.max_side
        if items.dtype != object and (side is None or max(items.shape[2:]) <= side):
            return None
        return (
            pixels_of(to_pillow(item), side, min_side=dataset.min_side)
            if isinstance(item := items[row], np.ndarray)
            else _read(item, side, dataset)
            for row in rows
        )

    def preview(self, value: np.ndarray) -> bytes:
        from mutamorph.data.images import encode_image, pixels_of, to_pillow

        if max(value.shape[1:]) <= _LOSSLESS_SIDE:
            return encode_image(value)
        return encode_image(pixels_of(to_pillow(value), _THUMBNAIL_SIDE), "JPEG", quality=80)

    def display(self, dataset: Dataset, before: bytes, after: bytes) -> dict[str, Any]:
        return {"source_image": before, "followup_image": after, "changes": []}


class Texts(Modality):
    name = "text"
    default_relations = (
        *("keyboard_typo", "swapped_letters", "case", "punctuation", "spacing", "unicode_forms"),
        *("contractions", "other_names", "other_places", "other_numbers", "appended_phrase"),
    )

    def digest(self, batch: np.ndarray) -> Tensor:
        import torch

        digests = b"".join(content_hash(text.encode()) for text in batch)
        return torch.frombuffer(bytearray(digests), dtype=torch.int64)

    def display(self, dataset: Dataset, before: str, after: str) -> dict[str, Any]:
        # A long text is shown from just before its first change.
        first = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
        start = max(0, min(first - _MOST_LETTERS // 4, len(before) - _MOST_LETTERS))
        texts = (clip("…" * bool(start) + text[start:], _MOST_LETTERS) for text in (before, after))
        return {"changes": [("", *texts)]}


class Rows(Modality):
    name = "table"
    default_relations = ("measurement_noise", "rounding")

    def seeds(self, seed: int, names: np.ndarray) -> np.ndarray:
        """All at once: a hash in Python for each row would cost more than most models do."""
        from pandas.util import hash_array

        hashes = hash_array(names, hash_key=f"{derive_seed(seed):016x}", categorize=False)
        return (hashes >> 1).astype(np.int64)

    def display(self, dataset: Dataset, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
        differing = np.flatnonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
        changes = [
            (clip(column.name, _MOST_NAME), _cell(column, before[i]), _cell(column, after[i]))
            for i in differing[:_MOST_COLUMNS]
            for column in [dataset.columns[i]]
        ]
        if (rest := len(differing) - _MOST_COLUMNS) > 0:
            changes.append((f"{rest} more columns", "…", "…"))
        return {"changes": changes}


MODALITIES: dict[str, Modality] = {kind.name: kind() for kind in (Images, Texts, Rows)}


def _read(file: ImageFile, side: int | None, dataset: Dataset) -> np.ndarray:
    from mutamorph.data.images import UnreadableImageError, check_readable, read_image

    try:
        return read_image(file, side, dataset.decoding, dataset.min_side)
    except UnreadableImageError:
        check_readable(dataset.items, dataset.decoding)
        raise


def _cell(column: Column, value: float) -> str:
    if column.categories is None:
        return "missing" if np.isnan(value) else f"{value:.8g}"
    from mutamorph.data.frames import category_name

    return clip(category_name(column, value), _MOST_NAME) or "missing"
