"""Cross-validates ranker settings. Only inputs that the ranker may learn from take part."""

import logging
from itertools import product

import numpy as np
import pandas as pd

from mutamorph.core.errors import MutamorphError
from mutamorph.core.progress import progress
from mutamorph.stages.rank.metrics import order_by, rauc
from mutamorph.stages.rank.ranking import Features
from mutamorph.stages.rank.scorer import Scorer, minority_count
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.tables import ResultTable

logger = logging.getLogger(__name__)
FOLDS = 5
_GRID = {"trees": (50, 150, 400), "depth": (2, 3, 5), "penalty": (10, 30, 100)}


def cross_validate(features: Features, config: RankerConfig, seed: int) -> np.ndarray:
    """RAUC-all of each fold. Errors are dealt out evenly, so that every fold has some."""
    table = features.learning_sources
    gains = table["error"].to_numpy()
    if minority_count(gains) < FOLDS:
        raise MutamorphError(
            f"Tuning needs at least {FOLDS} wrong and {FOLDS} right predictions among the labelled "
            f"inputs, and {np.count_nonzero(gains)} of {len(gains)} are wrong. Add inputs to "
            "data.validation, or keep the ranker's defaults."
        )
    shuffled = np.random.default_rng(seed).permutation(len(gains))
    fold = np.argsort(shuffled[order_by(gains[shuffled])]) % FOLDS
    areas = []
    for held in (fold == number for number in range(FOLDS)):
        scorer = Scorer.fit(table[~held], features.task, features.notes["groups"], config, seed)
        areas.append(rauc(gains[held][order_by(scorer.score(table[held]))]))
    return np.array(areas)


def tune(features: Features, current: RankerConfig, seed: int) -> ResultTable:
    changes = [dict(zip(_GRID, values, strict=True)) for values in product(*_GRID.values())]
    configs = dict.fromkeys([current, *(current.model_copy(update=each) for each in changes)])
    areas = np.array([cross_validate(features, each, seed) for each in progress(configs, "tuning")])
    table = pd.DataFrame([config.model_dump() for config in configs]).assign(
        rauc_all=areas.mean(1),
        gain=(areas - areas[0]).mean(1),
        gain_error=(areas - areas[0]).std(1, ddof=1) / FOLDS**0.5,
    )
    best = table["rauc_all"].idxmax()
    if table["gain"][best] > 2 * table["gain_error"][best]:
        written = ", ".join(f"{key}: {value:g}" for key, value in list(configs)[best])
        advice = f"Set ranking.ranker: {{{written}}} for {table['rauc_all'][best]:.3f}."
    else:
        advice = "No other setting is clearly better."
    logger.warning("The ranker's cross-validated RAUC-all is %.3f. %s", areas[0].mean(), advice)
    return ResultTable.of(table.sort_values("rauc_all", ascending=False, kind="stable"))
