"""What sources can be told apart by, for the search for weak groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.dataset import Dataset
from mutamorph.data.batches import read_batches
from mutamorph.data.modalities import MODALITIES

_MOST_SOURCES = 20_000
_MOSTLY = 0.9


def traits_of(data: Dataset, seed: int) -> dict[str, pd.Series]:
    """Numbers or words, indexed by source. Of a large data set, a sample is enough."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(data))[:_MOST_SOURCES])
    found = {name: _parsed(pd.Series(cells[rows], rows)) for name, cells in data.details.items()}
    return {name: pd.Series(values, rows) for name, values in _measured(data, rows)} | found


def _measured(data: Dataset, rows: np.ndarray) -> Iterator[tuple[str, Any]]:
    if MODALITIES[data.modality].has_pixels:
        values = np.empty((3, len(rows)))
        for sources, batch in read_batches(data, rows):
            values[:, np.searchsorted(rows, sources)] = _of_pixels(batch)
        yield from zip(("brightness", "sharpness", "size"), values, strict=True)
    elif not data.columns:
        yield "length", [len(text) for text in data.items[rows]]
    for place, column in enumerate(data.columns):
        cells = data.items[rows, place]
        if column.categories is not None:
            cells = np.array([*column.categories, "unknown"], object)[cells.astype(int).clip(-1)]
        yield column.name, cells


def _of_pixels(batch: Any) -> np.ndarray:
    """Mean grey from 0 to 255, the steps between neighbours over the contrast, the shorter side."""
    grey = batch.float().mean(1)
    steps = sum(grey.diff(dim=axis).abs().mean((1, 2)) for axis in (1, 2)) / 2
    sharpness = steps / grey.std((1, 2)).clamp_min(1)
    size = np.full(len(grey), min(grey.shape[1:]))
    return np.stack([grey.mean((1, 2)).cpu().numpy(), sharpness.cpu().numpy(), size])


def _parsed(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype(float)
    is_numeric = numbers.notna().sum() > _MOSTLY * (cells != "").sum()
    return numbers if is_numeric else cells.astype(object).replace("", "empty")
