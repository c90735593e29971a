"""What trained instances measured on each input, and the weak set that follows from it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, atomic
from mutamorph.core.tasks.base import Task
from mutamorph.stages.mutation.settings import WeakConfig


def write_outcomes(path: StrPath, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, **arrays)


def read_outcomes(path: StrPath) -> dict[str, np.ndarray]:
    """Judges hold `train` and `test` errors, `diverged` and `guessing`; guides hold `ease`.

    Errors have the shape (instances, inputs), and are 0 on an input without a label.
    `train_size` and `test_size` count the inputs that have one.
    """
    with np.load(path) as stored:
        return dict(stored)


def weak_rows(ease: np.ndarray, config: WeakConfig, task: Task) -> np.ndarray:
    """The easiest test inputs. `ease` is as `ease_of` gives it: NaN for those without a label."""
    usable = np.flatnonzero(~np.isnan(ease))
    if config.confidence is None or not task.has_classes:
        easiest = usable[np.argsort(-ease[usable], kind="stable")]
        return np.sort(easiest[: math.ceil(config.share * len(usable))])
    rows = usable[ease[usable].astype(np.float32) >= np.float32(config.confidence)]
    if not len(rows):
        raise MutamorphError(
            f"mutation.weak.confidence: no test input reaches {config.confidence} with every "
            f"guide; the highest is {ease[usable].max():.4f}. Lower it, or use `share`."
        )
    return rows
