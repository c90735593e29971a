"""The feature table. A feature's name is `group.part.name`; other columns have no dot."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

_CELL = "cell:"
BINS = 10
DEEPGINI = "uncertainty.deepgini"
CLASS = "uncertainty.class"
MEAN_UNCERTAINTY = "uncertainty.mean"
CHANGE = "relations.all.change"
_DISTANCES = ".distances"


def feature_names(table: pd.DataFrame, groups: Iterable[str]) -> list[str]:
    prefixes = tuple(f"{group}." for group in groups)
    return [name for name in table.columns if name.startswith(prefixes)]


def distance_scales(table: pd.DataFrame) -> dict[str, float]:
    """Regression: each rule's largest change of output."""
    names = [name for name in table.columns if name.endswith(_DISTANCES)]
    return {name: float(max((row.max() for row in table[name]), default=0)) for name in names}


def with_histograms(table: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
    """Regression: replaces each rule's changes of output by their mean and histogram."""
    if not scales:
        return table
    columns: dict[str, np.ndarray] = {}
    for name, scale in scales.items():
        rule = name.removesuffix(_DISTANCES)
        owners = np.repeat(np.arange(len(table)), [len(row) for row in table[name]])
        distances = np.concatenate([np.empty(0), *table[name]])
        bins = np.minimum(distances / (scale or 1) * BINS, BINS - 1).astype(int)
        counts = np.bincount(owners * BINS + bins, minlength=len(table) * BINS).reshape(-1, BINS)
        columns[f"{rule}.mean_distance"] = np.bincount(owners, distances, len(table)) / counts.sum(
            1
        )
        columns |= {f"{rule}.bin_{n}": counts[:, n] for n in range(BINS)}
    return pd.concat([table.drop(columns=list(scales)), pd.DataFrame(columns, table.index)], axis=1)


def with_class_columns(names: list[str], table: pd.DataFrame) -> list[str]:
    """Replaces the predicted class by one column for each of the 30 commonest."""
    if CLASS not in names:
        return names
    commonest = table[CLASS].value_counts().sort_index().nlargest(30).index
    return [name for name in names if name != CLASS] + [f"{CLASS}={n:.0f}" for n in commonest]


def matrix(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    values = np.empty((len(table), len(names)), np.float32)
    for column, name in zip(values.T, names, strict=True):
        feature, _, level = name.partition("=")
        column[:] = table[feature] == int(level) if level else table[feature]
    return np.nan_to_num(values)


def cell_key(name: str) -> str:
    """For a column of the user's table. Only the name of a feature holds a dot."""
    return _CELL + quote(name).replace(".", "%2E")


def cell_names(table: pd.DataFrame) -> dict[str, str]:
    return {key: unquote(key.removeprefix(_CELL)) for key in table if key.startswith(_CELL)}
