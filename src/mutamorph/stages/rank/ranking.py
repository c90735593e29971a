"""From features to the ranking, the labelling queue and their quality. It loads no torch."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank import columns
from mutamorph.stages.rank.label_free import label_free_score
from mutamorph.stages.rank.metrics import MEASURES, order_by, quality, random_quality
from mutamorph.stages.rank.result import Ranking
from mutamorph.stages.rank.scorer import Scorer, prima_scores, why_nothing_to_learn
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.stages.rank.typed import Sheet, Typed, read_typed
from mutamorph.tables import ResultTable

logger = logging.getLogger(__name__)
_CURVE_POINTS = 200
_OWN_COLUMNS = ("rank", "source", "name", "text", "prediction", "score", "id", "label")


@dataclass
class Features:
    table: pd.DataFrame
    notes: dict[str, Any]
    sheets: Sequence[Sheet] = ()
    """Queues of these inputs into which a person has typed labels."""

    @classmethod
    def of(cls, shards: Iterable[ResultTable], sheets: Sequence[Sheet] = ()) -> Self:
        shards = list(shards)
        notes = shards[0].notes | {"passes": sum(shard.notes["passes"] for shard in shards)}
        table = pd.concat([s.frame for s in shards if len(s.frame)], ignore_index=True)
        return cls(table, notes, sheets)

    @cached_property
    def typed(self) -> Typed:
        ranked = self.table[~self.table["learns"]]
        return read_typed(self.sheets, ranked, self.task, self.notes["classes"])

    @property
    def task(self) -> Task:
        return TASKS[self.notes["task"]]

    @property
    def learning_sources(self) -> pd.DataFrame:
        return self.table[self.table["learns"] & (self.table["relation"] == "")]

    def teach(self, scorer: Scorer) -> Scorer:
        """The scorer after the labels that were typed for these inputs."""
        sources = self.table[self.table["relation"] == ""]
        return scorer.corrected(self.typed.rows.drop_duplicates("id"), sources)

    def for_export(self, scorer: Scorer) -> pd.DataFrame:
        table = columns.with_histograms(self.table, scorer.scales)
        first = ["split", "source", "name", "relation", "learns", "validity", "error"]
        return table[first + [name for name in table.columns if "." in name]]


def train_scorer(features: Features, config: RankerConfig, seed: int) -> Scorer:
    """The one that is saved. It learns from sources, so no validity threshold affects it."""
    sources = features.table[features.table["relation"] == ""]
    examples = _or_unlabelled(features.learning_sources, sources)
    scorer = Scorer.fit(examples, features.task, features.notes["groups"], config, seed)
    if scorer.unlearnt:
        logger.warning("The ranking uses the label-free score, because %s.", scorer.unlearnt)
    return scorer


def rank_inputs(
    learning: Features | None,
    test: Features,
    scorer: Scorer,
    config: RankerConfig,
    threshold: float | None,
    seed: int,
) -> Ranking:
    """`learning` is None for a scorer that was trained earlier. `threshold` is the validator's."""
    task, learnt = scorer.task, learning.table if learning else test.table
    taught = _valid(learnt[learnt["learns"]], threshold, scorer)
    ranked = _valid(test.table[~test.table["learns"]], threshold, scorer)
    ranked = ranked[~ranked["id"].isin(test.typed.rows["id"])]
    typed = test.typed.rows.drop_duplicates("id")
    for problem in test.typed.problems:
        logger.warning("%s", problem)
    # From here on, labels of ranked inputs exist only in `gains`, which no scorer is given.
    gains = ranked.pop("error").to_numpy()
    is_source = (ranked["relation"] == "").to_numpy()
    scores, qualities, curves = np.zeros(len(ranked)), [], []
    for pool, rows in {"sources": is_source, "followups": ~is_source}.items():
        if not rows.any():
            continue
        own, examples = scorer, taught[taught["relation"] == ""]
        if pool == "followups":
            groups, examples = [*test.notes["groups"], "source"], taught
            own = Scorer.fit(_or_unlabelled(taught, ranked), task, groups, config, seed)
        scores[rows] = own.score(ranked[rows])
        if (known := rows & ~np.isnan(gains)).any():
            methods = baselines(examples, ranked[known], task, bool(test.notes["prima"]), seed)
            methods["default"] = scores[known]
            qualities += _qualities(pool, methods, gains[known], task)
            curves += _curves(pool, methods, gains[known])
    notes = {
        **{key: test.notes[key] for key in ("task", "groups", "prima", "model_mutants")},
        "passes_per_input": test.notes["passes"] / len(test.table),
        "halved": bool(test.table["learns"].any()),
        "learnt_from": len(learning.learning_sources) if learning else None,
        "unlearnt": scorer.unlearnt,
        "corrected": bool(scorer.corrections),
        "importances": scorer.importances,
    }
    order = order_by(scores)
    ranking = ranked[["source", "relation"]].iloc[order]
    return Ranking(
        ResultTable.of(ranking.assign(rank=np.arange(len(order)) + 1, score=scores[order]), notes),
        _with_types(qualities, ["inputs", "errors", *MEASURES]),
        _queue(ranked[is_source], scores[is_source], task),
        _with_types(curves, ["labelled", "found"]),
        ResultTable.of(
            typed[["source", "name", "prediction", "label", "error"]],
            {"problems": test.typed.problems},
        ),
    )


def _queue(table: pd.DataFrame, scores: np.ndarray, task: Task) -> ResultTable:
    """Copies of an input share an id, and the first of them stands for all."""
    cells = {
        key: f"{name} (column)" if name.casefold() in _OWN_COLUMNS else name
        for key, name in columns.cell_names(table).items()
    }
    queue = table.filter(["source", "name", "text", *cells, "prediction"]).rename(columns=cells)
    queue = queue.assign(score=scores.round(6), id=table["id"])
    is_first = ~queue["id"].duplicated().to_numpy()
    queue = queue[is_first].iloc[order_by(scores[is_first])]
    queue.insert(0, "rank", np.arange(len(queue)) + 1)
    return ResultTable.of(queue, {"takes_labels": not task.is_spatial})


def baselines(
    examples: pd.DataFrame, ranked: pd.DataFrame, task: Task, has_prima: bool, seed: int
) -> dict[str, np.ndarray]:
    """PRIMA is a learnt ranker, so with nothing to learn from it has no scores."""
    methods = {}
    if columns.DEEPGINI in ranked:
        methods["deepgini"] = ranked[columns.DEEPGINI].to_numpy()
    if columns.MEAN_UNCERTAINTY in ranked:
        methods["uncertainty"] = ranked[columns.MEAN_UNCERTAINTY].to_numpy()
    if has_prima and not why_nothing_to_learn(examples["error"].to_numpy(), task):
        methods["prima"] = prima_scores(examples, ranked, seed)
    return methods


def _or_unlabelled(examples: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Without examples, unlabelled inputs still show which neighbours deserve trust."""
    return examples if len(examples) else others.assign(error=np.nan)


def _valid(table: pd.DataFrame, threshold: float | None, scorer: Scorer) -> pd.DataFrame:
    """The sources and their valid follow-ups, each with its source's label-free score."""
    sources = columns.with_histograms(table[table["relation"] == ""], scorer.scales)
    scores = label_free_score(sources, scorer.opinions, scorer.task)
    by_source = pd.Series(scores, sources["source"].to_numpy())
    passes = table["validity"] <= (np.inf if threshold is None else threshold)
    kept = table[(table["relation"] == "") | passes].sort_values("source", kind="stable")
    return kept.assign(**{"source.doubt": kept["source"].map(by_source)})


def _qualities(
    pool: str, methods: dict[str, np.ndarray], gains: np.ndarray, task: Task
) -> list[dict[str, Any]]:
    measured = {"random": random_quality(gains, task)}
    measured |= {method: quality(scores, gains, task) for method, scores in methods.items()}
    facts = {"pool": pool, "inputs": len(gains), "errors": gains.sum()}
    return [{**facts, "method": method, **values} for method, values in measured.items()]


def _curves(pool: str, methods: dict[str, np.ndarray], gains: np.ndarray) -> list[dict[str, Any]]:
    """Errors found against inputs labelled, at points that are densest where the curves bend."""
    counts = np.unique(np.rint(np.linspace(0, 1, _CURVE_POINTS) ** 2 * len(gains))).astype(int)
    orders = {method: gains[order_by(scores)] for method, scores in methods.items()}
    orders |= {"random": np.full(len(gains), gains.mean()), "best": np.sort(gains)[::-1]}
    return [
        {"pool": pool, "method": method, "labelled": count, "found": found}
        for method, ordered in orders.items()
        for count, found in zip(counts, np.append(0, ordered.cumsum())[counts], strict=True)
    ]


def _with_types(rows: list[dict[str, Any]], numbers: list[str]) -> ResultTable:
    """With its columns and their types, even if there are no labels and so no rows."""
    types = {"pool": "string", "method": "string"} | dict.fromkeys(numbers, "float64")
    types |= {name: "int64" for name in ("inputs", "labelled") if name in types}
    return ResultTable.of(pd.DataFrame(rows, columns=list(types)).astype(types))
