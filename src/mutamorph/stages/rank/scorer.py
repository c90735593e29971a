"""From features to scores. A saved scorer is a JSON file of numbers."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError
from scipy.special import expit

from mutamorph.core.errors import MutamorphError
from mutamorph.core.files import StrPath, write_text
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank import columns
from mutamorph.stages.rank.label_free import label_free_score, log_odds, weigh_opinions
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.stages.rank.trees import grow, predict, without_torch

_LEVELS = np.linspace(0, 1, 101)
# PRIMA's many similar features would otherwise crowd the others out of the linear model.
_PRIMA_WEIGHT = 0.2
# With this many errors to learn from, the learnt score and the label-free one weigh the same.
_PRIOR_ERRORS = 20
# For boxes and masks the label-free score leaves little to learn, and few labels add only noise.
_SPATIAL_PRIOR_ERRORS = 100
# Of a correction to the label-free score. It grows with what the scorer has learnt already.
_CORRECTION_PENALTY = 30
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
        cls, values: np.ndarray, gains: np.ndarray, emphasis: np.ndarray, task: Task, penalty: float
    ) -> tuple[Self, np.ndarray]:
        """Also returns each feature's effect."""
        from sklearn.linear_model import LogisticRegression, Ridge
        from threadpoolctl import threadpool_limits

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
        learner = LogisticRegression(alpha=penalty, max_iter=1000)
        if task.graded_error:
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


class Correction(BaseModel):
    """A linear term that labels from a queue add to the score.

    They cover only the head of the order, and a model fitted to them alone ranks the rest worse.
    """

    centre: list[float]
    spread: list[float]
    weights: list[float] = []

    def fit(
        self, values: np.ndarray, gains: np.ndarray, scores: np.ndarray, task: Task, penalty: float
    ) -> None:
        """Ridge or logistic regression with `scores` as an offset, which scikit-learn lacks."""
        inputs, link = self._scaled(values), np.asarray if task.graded_error else expit
        # The logistic loss curves by at most a quarter, so these steps never overshoot.
        curvature = 1 if task.graded_error else 0.25
        penalties = np.append(np.full(values.shape[1], 4 * curvature * penalty), 1)
        step = np.linalg.inv(curvature * inputs.T @ inputs + np.diag(penalties))
        weights = np.zeros(len(penalties))
        for _ in range(100):
            residuals = link(scores + inputs @ weights) - gains
            weights -= step @ (inputs.T @ residuals + penalties * weights)
        self.weights = weights.tolist()

    def predict(self, values: np.ndarray) -> np.ndarray:
        return (self._scaled(values) * self.weights).sum(1)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.c_[((values - self.centre) / self.spread).clip(-5, 5), np.ones(len(values))]


class Scorer(BaseModel):
    """The mean of boosted trees and a linear model, drawn towards the label-free score."""

    format_version: Literal[1] = 1
    kind: str
    """The task's name."""
    features: list[str]
    scales: dict[str, float]
    opinions: dict[str, float]
    """Their weights in the label-free score."""
    unlearnt: str | None
    """Why only the label-free score is used, if so."""
    doubt_weight: float = 1
    """The share of the label-free score."""
    linear: Linear | None = None
    importances: dict[str, float] = {}
    trees: str = ""
    """In XGBoost's JSON format."""
    corrections: list[Correction] = []

    @classmethod
    def fit(
        cls, table: pd.DataFrame, task: Task, groups: Iterable[str], config: RankerConfig, seed: int
    ) -> Self:
        """Learns the column `error` from the features of `groups`. Unlabelled rows hold NaN."""
        gains, scales = table["error"].to_numpy(float), columns.distance_scales(table)
        table = columns.with_histograms(table, scales)
        names = columns.with_class_columns(columns.feature_names(table, groups), table)
        labelled = ~np.isnan(gains)
        unlearnt = why_nothing_to_learn(gains[labelled], task) if names else "no feature applies"
        opinions = weigh_opinions(table, names, task)
        scorer = cls(
            kind=task.name, features=names, scales=scales, opinions=opinions, unlearnt=unlearnt
        )
        if not unlearnt:
            scorer._learn(columns.matrix(table[labelled], names), gains[labelled], config, seed)
        return scorer

    @property
    def task(self) -> Task:
        return TASKS[self.kind]

    def _learn(
        self, values: np.ndarray, gains: np.ndarray, config: RankerConfig, seed: int
    ) -> None:
        emphasis = np.where(np.char.startswith(self.features, "prima."), _PRIMA_WEIGHT, 1)
        self.linear, effects = without_torch(
            Linear.fit, values, gains, emphasis / emphasis.max(), self.task, config.penalty
        )
        options = _TREES | {
            "objective": "reg:squarederror" if self.task.graded_error else "binary:logistic",
            "max_depth": config.depth,
            "learning_rate": config.learning_rate,
        }
        self.trees, earned = without_torch(grow, values, gains, options, config.trees, seed)
        both = earned / (earned.sum() or 1) + effects / (effects.sum() or 1)
        shares = both / (np.sum(both) or 1)
        self.importances = dict(zip(self.features, shares.tolist(), strict=True))
        prior = _SPATIAL_PRIOR_ERRORS if self.task.is_spatial else _PRIOR_ERRORS
        self.doubt_weight = prior / (prior + minority_count(gains))

    def corrected(self, typed: pd.DataFrame, queued: pd.DataFrame) -> Self:
        """Learns the column `error` of `typed`, which a person chose from the `queued` inputs."""
        if typed.empty:
            return self
        values, every = (
            columns.matrix(columns.with_histograms(table, self.scales), self.features)
            for table in (typed, queued)
        )
        # A rare class has a small deviation, which must not free its weight from the penalty.
        least = [0.3 if "=" in name else 1e-9 for name in self.features]
        spread = np.maximum(every.std(0, float), least)
        correction = Correction(centre=values.mean(0, float).tolist(), spread=spread.tolist())
        gains, penalty = typed["error"].to_numpy(), _CORRECTION_PENALTY / self.doubt_weight
        correction.fit(values, gains, self._unsquashed(typed), self.task, penalty)
        return self.model_copy(update={"corrections": [*self.corrections, correction]})

    def score(self, table: pd.DataFrame) -> np.ndarray:
        """Roughly the chance of a wrong prediction, or the size of a graded error."""
        score = self._unsquashed(table)
        return score if self.task.graded_error else expit(score)

    def _unsquashed(self, table: pd.DataFrame) -> np.ndarray:
        table, is_chance = columns.with_histograms(table, self.scales), not self.task.graded_error
        score = label_free_score(table, self.opinions, self.task)
        if self.linear:
            values = columns.matrix(table, self.features)
            trees, linear = predict(self.trees, values), self.linear.predict(values)
            learnt = log_odds((trees + expit(linear)) / 2) if is_chance else (trees + linear) / 2
            score = learnt + self.doubt_weight * (score - learnt)
        for correction in self.corrections:
            score = score + correction.predict(columns.matrix(table, self.features))
        return score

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


def minority_count(gains: np.ndarray) -> int:
    """The wrong predictions or the right ones, whichever are fewer."""
    return int(min(np.count_nonzero(gains), np.sum(gains < gains.max(initial=0))))


def why_nothing_to_learn(gains: np.ndarray, task: Task) -> str | None:
    if len(gains) == 0:
        return "there are no labelled inputs to learn from"
    if gains.min() < gains.max():
        return None
    if task.graded_error:
        return "the model's error is the same on all labelled inputs"
    return f"the model is {'wrong' if gains[0] else 'right'} on all {len(gains):,} labelled inputs"


def prima_scores(learning: pd.DataFrame, ranked: pd.DataFrame, seed: int) -> np.ndarray:
    """PRIMA as published: its own features, and a pairwise ranker with one query group."""
    scales = columns.distance_scales(learning)
    learning, ranked = (columns.with_histograms(each, scales) for each in (learning, ranked))
    names = columns.feature_names(learning, ["prima"])
    values, gains = columns.matrix(learning, names), learning["error"].to_numpy()
    trees, _ = without_torch(grow, values, gains, _PRIMA, _PRIMA_TREES, seed)
    return predict(trees, columns.matrix(ranked, names))
