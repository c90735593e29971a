"""ImageNet-C's figures: accuracy by severity, and the mean corruption error."""

import pandas as pd

from mutamorph.relations.kinds import Corruption
from mutamorph.relations.presets import ALEXNET_ERRORS
from mutamorph.relations.settings import RelationsConfig

_SEVERITIES = 5


def accuracy_by_severity(relations: pd.DataFrame, config: RelationsConfig) -> pd.DataFrame:
    """A row a corruption and a column a severity. `relations` is indexed by name."""
    scored = relations.get("accuracy", pd.Series()).dropna()
    rows = [
        (one.corruption, one.severity, scored[one.name])
        for one in config.use or []
        if isinstance(one, Corruption) and not one.expect and one.name in scored.index
    ]
    table = pd.DataFrame(rows, columns=["corruption", "severity", "accuracy"])
    means = table.groupby(["corruption", "severity"], sort=False)["accuracy"].mean()
    return means.unstack().sort_index(axis=1)


def mean_corruption_error(accuracies: pd.DataFrame) -> float | None:
    """AlexNet's is 1. It takes every corruption at every severity."""
    if accuracies.count().sum() < len(ALEXNET_ERRORS) * _SEVERITIES:
        return None
    return float(((1 - accuracies).mean(axis=1) / pd.Series(ALEXNET_ERRORS)).mean())
