"""The classes by which sources are counted and filtered."""

from typing import Any

import numpy as np
import pandas as pd

_RANGES = 5


def groups_of(sources: pd.DataFrame, notes: dict[str, Any]) -> tuple[pd.Series, str]:
    """Class names indexed by source, a row for each membership, and what they are.

    They come from the labels if every source has one, and otherwise from the predictions.
    """
    is_labelled = bool(sources["label"].notna().all())
    values = sources["label" if is_labelled else "prediction"]
    origin = "labelled" if is_labelled else "predicted"
    if notes["task"] == "regression":
        is_vector = values.dtype == object
        first = values.str[0] if is_vector else values
        return _ranges(first.astype(float)), f"{origin} {'first ' * is_vector}value"
    names = np.array([*_distinct(notes["class_names"]), "nothing"], object)
    indices = values.explode().astype(float).fillna(-1).astype(int)
    return pd.Series(names[indices], indices.index), f"{origin} class"


def _distinct(names: list[str]) -> list[str]:
    """ImageNet has a crane that flies and one that lifts."""
    repeated = pd.Series(names).duplicated(keep=False)
    return [f"{name} ({i})" if repeated[i] else name for i, name in enumerate(names)]


def _ranges(values: pd.Series) -> pd.Series:
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _RANGES + 1))[1:-1])
    parts = values.groupby(np.searchsorted(edges, values))
    names = {part: f"{held.min():.4g} to {held.max():.4g}" for part, held in parts}
    return pd.Series(np.searchsorted(edges, values), values.index).map(names)
