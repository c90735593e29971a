import os

import numpy as np

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split


def read(format, test, task="classification", split="test", **data):
    data = {
        key: str(value) if isinstance(value, os.PathLike) else value for key, value in data.items()
    }
    return read_split(
        DataSpec(data={"format": format, "test": str(test), **data}, task=task), split
    )


def label_names(dataset):
    if dataset.labels.ndim > 1:
        return [{dataset.classes[i] for i in np.flatnonzero(row > 0)} for row in dataset.labels]
    return [dataset.classes[label] if label >= 0 else None for label in dataset.labels]
