"""ONNX models that take a column an input, or strings, as skl2onnx exports a pipeline."""

import re
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.errors import MutamorphError, some

_TYPES = {"float": np.float32, "double": np.float64, "string": object}


def onnx_estimator(session: Any, path: str) -> Any:
    """An object with `predict`, and for a classifier `predict_proba`."""

    def method(output: Any) -> Any:
        def answer(inputs: pd.DataFrame | list[str]) -> Any:
            feeds = {entry.name: _feed(entry, inputs, path) for entry in session.get_inputs()}
            (found,) = session.run([output.name], feeds)
            return pd.DataFrame(found) if isinstance(found, list) else found

        return answer

    first, *rest = session.get_outputs()
    if not rest or "float" in first.type or "double" in first.type:
        return SimpleNamespace(predict=method(first))
    return SimpleNamespace(predict=method(first), predict_proba=method(rest[0]))


def _feed(entry: Any, inputs: pd.DataFrame | list[str], path: str) -> np.ndarray:
    kind = entry.type.removeprefix("tensor(").removesuffix(")")
    cells = (
        pd.Series(inputs)
        if isinstance(inputs, list)
        else _column(entry, pd.DataFrame(inputs), path)
    )
    if kind == "string":
        cells = cells.astype(object).fillna("").astype(str)
    elif kind not in _TYPES and np.any(cells.isna()):
        raise MutamorphError(f"{path} takes whole numbers as '{entry.name}'. Fill its empty cells.")
    values = cells.to_numpy(_TYPES.get(kind, kind))
    return values.reshape(len(values), -1) if len(entry.shape) > 1 else values


def _column(entry: Any, frame: pd.DataFrame, path: str) -> pd.Series:
    # skl2onnx writes an underscore for anything that a name in C could not hold.
    keys = {re.sub(r"\W", "_", str(key)): key for key in frame} | {str(key): key for key in frame}
    if entry.name not in keys:
        raise MutamorphError(
            f"{path} takes '{entry.name}', but the columns are {some(frame.columns, 12):.300}. "
            "Export it with one input for each column, under the column's name."
        )
    return frame[keys[entry.name]]
