"""The rankers. A saved one is a JSON file of numbers, and only this module imports XGBoost."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import xgboost
from pydantic import BaseModel, ValidationError
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.stages.rank import columns
from mutamorph.stages.rank.doubt import doubt, log_odds, weigh_opinions
from mutamorph.stages.rank.settings import RankerConfig

_LEVELS = np.linspace(0, 1, 101)
# PRIMA's many similar features would otherwise crowd the others out of the linear model.
_PRIMA_WEIGHT = 0.2
# With this many errors to learn from, the learnt score and the label-free one weigh the same.
_PRIOR_ERRORS = 20
_TREES = {"subsample": 0.8, "colsample_bytree": 0.5, "min_child_weight": 2, "max_bin": 64}
_PRIMA = {
    "objective": "rank:pairwise",
    "learning_rate": 0.05,
    "max_depth": 5,
    "colsample_bytree": 0.5,
    # XGBoost's own choice of pairs suits many small query groups, and would weaken the baseline.
    "lambdarank_pair_method": "mean",
    "lambdarank_num_pair_per_sample": 1,
}
_PRIMA_TREES = 100


class Linear(BaseModel):
    """A linear model of each feature's quantile among the labelled inputs, and of its value."""

    quantiles: list[list[float]]
    bounds: list[list[float]]
    weights: list[float]
    intercept: float

    @classmethod
    def fit(
        cls, values: np.ndarray, gains: np.ndarray, emphasis: np.ndarray, kind: str, penalty: float
    ) -> tuple[Self, np.ndarray]:
        """Also returns each feature's effect."""
        mean, deviation = values.mean(0, float), values.std(0, float)
        model = cls(
            quantiles=np.quantile(values, _LEVELS, axis=0).T.tolist(),
            bounds=[(mean + side * 5 * deviation).tolist() for side in (-1, 1)],
            weights=[],
            intercept=0,
        )
        inputs = model._expanded(values)
        centre, spread = inputs.mean(0), inputs.std(0)
        scale = np.tile(emphasis, 2) / np.where(spread > 1e-9, spread, np.inf)
        learner = LogisticRegression(C=1 / penalty, max_iter=1000)
        if kind == "regression":
            learner = Ridge(alpha=10 * penalty)
        with threadpool_limits(1):
            learner.fit((inputs - centre) * scale, gains)
        weights = learner.coef_.ravel() * scale
        model.weights = weights.tolist()
        model.intercept = float(np.ravel(learner.intercept_)[0] - centre @ weights)
        return model, np.abs(weights * spread).reshape(2, -1).sum(0)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return (self._expanded(values) * self.weights).sum(1) + self.intercept

    def _expanded(self, values: np.ndarray) -> np.ndarray:
        levels = [
            sum(np.searchsorted(edges, column, side) for side in ("left", "right"))
            for edges, column in zip(self.quantiles, values.T, strict=True)
        ]
        low, high = np.array(self.bounds)
        return np.hstack([np.transpose(levels) / (2 * len(_LEVELS)), values.clip(low, high)])


class Ranker(BaseModel):
    """The mean of boosted trees and a linear model, drawn towards the label-free score."""

    format_version: Literal[1] = 1
    kind: str
    features: list[str]
    scales: dict[str, float]
    opinions: dict[str, float]
    """Their weights in the label-free score."""
    unlearnt: str | None
    """Why only the label-free score is used, if so."""
    doubt_weight: float = 1
    linear: Linear | None = None
    importances: dict[str, float] = {}
    trees: str = ""
    """In XGBoost's JSON format."""

    @classmethod
    def fit(
        cls, table: pd.DataFrame, kind: str, groups: Iterable[str], config: RankerConfig, seed: int
    ) -> Self:
        """Learns the column `error` from the features of `groups`. Unlabelled rows hold NaN."""
        gains, scales = table["error"].to_numpy(float), columns.distance_scales(table)
        table = columns.with_histograms(table, scales)
        names = columns.with_class_columns(columns.feature_names(table, groups), table)
        labelled = ~np.isnan(gains)
        unlearnt = why_nothing_to_learn(gains[labelled], kind) if names else "no feature applies"
        opinions = weigh_opinions(table, names, kind)
        ranker = cls(kind=kind, features=names, scales=scales, opinions=opinions, unlearnt=unlearnt)
        if not unlearnt:
            ranker._learn(columns.matrix(table[labelled], names), gains[labelled], config, seed)
        return ranker

    def _learn(
        self, values: np.ndarray, gains: np.ndarray, config: RankerConfig, seed: int
    ) -> None:
        emphasis = np.where(np.char.startswith(self.features, "prima."), _PRIMA_WEIGHT, 1)
        self.linear, effects = Linear.fit(
            values, gains, emphasis / emphasis.max(), self.kind, config.penalty
        )
        options = _TREES | {
            "objective": "reg:squarederror" if self.kind == "regression" else "binary:logistic",
            "max_depth": config.depth,
            "learning_rate": config.learning_rate,
        }
        booster = _boosted(options, xgboost.DMatrix(values, gains), config.trees, seed)
        self.trees = booster.save_raw("json").decode()
        splits = booster.get_score(importance_type="total_gain")
        earned = np.array([splits.get(f"f{n}", 0) for n in range(len(self.features))])
        both = earned / (earned.sum() or 1) + effects / (effects.sum() or 1)
        shares = both / (np.sum(both) or 1)
        self.importances = dict(zip(self.features, shares.tolist(), strict=True))
        self.doubt_weight = _PRIOR_ERRORS / (_PRIOR_ERRORS + lessons(gains))

    def score(self, table: pd.DataFrame) -> np.ndarray:
        """Roughly the chance of a wrong prediction, or a regression's absolute error."""
        table, is_regression = (
            columns.with_histograms(table, self.scales),
            self.kind == "regression",
        )
        score = doubt(table, self.opinions, self.kind)
        if self.linear:
            values = columns.matrix(table, self.features)
            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.trees.encode()))
            trees, linear = booster.inplace_predict(values), self.linear.predict(values)
            learnt = (
                (trees + linear) / 2 if is_regression else log_odds((trees + expit(linear)) / 2)
            )
            score = learnt + self.doubt_weight * (score - learnt)
        return score if is_regression else expit(score)

    def save(self, path: StrPath) -> None:
        write_text(path, self.model_dump_json())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        try:
            return cls.model_validate_json(Path(path).read_bytes())
        except ValidationError:
            raise MutamorphError(
                f"{path} is no ranker of this version of mutamorph. Delete it to train it again."
            ) from None


def lessons(gains: np.ndarray) -> int:
    """The wrong predictions or the right ones, whichever are fewer."""
    return int(min(np.count_nonzero(gains), np.sum(gains < gains.max(initial=0))))


def why_nothing_to_learn(gains: np.ndarray, kind: str) -> str | None:
    if len(gains) == 0:
        return "there are no labelled inputs to learn from"
    if gains.min() < gains.max():
        return None
    if kind == "regression":
        return "the model's error is the same on all labelled inputs"
    return f"the model is {'wrong' if gains[0] else 'right'} on all {len(gains):,} labelled inputs"


def _boosted(options: dict[str, Any], data: xgboost.DMatrix, trees: int, seed: int) -> Any:
    # One thread, because sums in another order grow other trees.
    return xgboost.train({**options, "seed": seed % 2**31, "nthread": 1}, data, trees)


def prima_scores(learning: pd.DataFrame, ranked: pd.DataFrame, seed: int) -> np.ndarray:
    """PRIMA as published: its own features, and a pairwise ranker with one query group."""
    scales = columns.distance_scales(learning)
    learning, ranked = (columns.with_histograms(each, scales) for each in (learning, ranked))
    names = columns.feature_names(learning, ["prima"])
    data = xgboost.DMatrix(
        columns.matrix(learning, names), learning["error"], group=[len(learning)]
    )
    return _boosted(_PRIMA, data, _PRIMA_TREES, seed).inplace_predict(columns.matrix(ranked, names))
