"""From stored features to the ranking, the labelling queue and their quality. It loads no torch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mutamorph.core.files import StrPath
from mutamorph.stages.rank import columns
from mutamorph.stages.rank.doubt import doubt
from mutamorph.stages.rank.metrics import MEASURES, order_by, quality, random_quality
from mutamorph.stages.rank.ranker import Ranker, prima_scores, why_nothing_to_learn
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.tables import read_notes, read_table, write_csv, write_table

logger = logging.getLogger(__name__)
_CURVE_POINTS = 200


@dataclass
class Features:
    table: pd.DataFrame
    notes: dict[str, Any]

    @classmethod
    def read(cls, paths: Sequence[StrPath]) -> Self:
        paths = list(dict.fromkeys(paths))
        notes = read_notes(paths[0]) | {"passes": sum(read_notes(p)["passes"] for p in paths)}
        tables = [table for table in map(read_table, paths) if len(table)]
        return cls(pd.concat(tables, ignore_index=True), notes)

    @property
    def learning_sources(self) -> pd.DataFrame:
        return self.table[self.table["learns"] & (self.table["relation"] == "")]


def train_ranker(features: Features, config: RankerConfig, seed: int) -> Ranker:
    """The ranker that is saved. It learns from sources, so no validity threshold affects it."""
    notes, sources = features.notes, features.table[features.table["relation"] == ""]
    examples = _or_unlabelled(features.learning_sources, sources)
    ranker = Ranker.fit(examples, notes["task"], notes["groups"], config, seed)
    if ranker.unlearnt:
        logger.warning("The ranking uses the label-free score, because %s.", ranker.unlearnt)
    return ranker


def write_ranking(
    folder: Path,
    learning: Features,
    test: Features,
    ranker: Ranker,
    config: RankerConfig,
    threshold: float | None,
    seed: int,
) -> None:
    taught = _valid(learning.table[learning.table["learns"]], threshold, ranker)
    ranked = _valid(test.table[~test.table["learns"]], threshold, ranker)
    # From here on, labels of ranked inputs exist only in `gains`, which no ranker is given.
    gains = ranked.pop("error").to_numpy()
    is_source = (ranked["relation"] == "").to_numpy()
    scores, qualities, curves = np.zeros(len(ranked)), [], []
    for pool, rows in {"sources": is_source, "followups": ~is_source}.items():
        if not rows.any():
            continue
        own, examples = ranker, taught[taught["relation"] == ""]
        if pool == "followups":
            groups = [*test.notes["groups"], "source"]
            own = Ranker.fit(_or_unlabelled(taught, ranked), ranker.kind, groups, config, seed)
            examples = taught
        scores[rows] = own.score(ranked[rows])
        if (known := rows & ~np.isnan(gains)).any():
            methods = baselines(examples, ranked[known], test.notes, seed)
            methods["default"] = scores[known]
            qualities += _qualities(pool, methods, gains[known], ranker.kind)
            curves += _curves(pool, methods, gains[known])
    order = order_by(scores)
    ranking = ranked[["source", "relation"]].iloc[order]
    notes = {
        **{key: test.notes[key] for key in ("task", "groups", "prima", "model_mutants")},
        "passes_per_input": test.notes["passes"] / len(test.table),
        "halved": bool(test.table["learns"].any()),
        "learnt_from": len(learning.learning_sources),
        "unlearnt": ranker.unlearnt,
        "importances": ranker.importances,
    }
    ranking = ranking.assign(rank=np.arange(1, len(order) + 1), score=scores[order])
    write_table(folder / "ranking.parquet", ranking, notes)
    _write_rows(folder / "ranking_quality.parquet", qualities, ["inputs", "errors", *MEASURES])
    _write_rows(folder / "work" / "rank" / "curves.parquet", curves, ["labelled", "found"])
    write_queue(folder / "labelling_queue.csv", ranked[is_source], scores[is_source])


def write_queue(path: StrPath, table: pd.DataFrame, scores: np.ndarray) -> None:
    order = order_by(scores)
    queue = table.filter(["source", "name", "text", "prediction"]).iloc[order]
    queue.insert(0, "rank", np.arange(1, len(order) + 1))
    write_csv(path, queue.assign(score=scores[order].round(6), label=""))


def write_feature_csv(path: StrPath, features: Features, ranker: Ranker) -> None:
    table = columns.with_histograms(features.table, ranker.scales)
    first = ["split", "source", "name", "relation", "learns", "validity", "error"]
    write_csv(path, table[first + [name for name in table.columns if "." in name]])


def _or_unlabelled(examples: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Without examples, unlabelled inputs still show which neighbours deserve trust."""
    return examples if len(examples) else others.assign(error=np.nan)


def _valid(table: pd.DataFrame, threshold: float | None, ranker: Ranker) -> pd.DataFrame:
    """The sources and their valid follow-ups, each with the doubt about its source."""
    sources = columns.with_histograms(table[table["relation"] == ""], ranker.scales)
    doubts = pd.Series(doubt(sources, ranker.opinions, ranker.kind), sources["source"].to_numpy())
    passes = table["validity"] <= (np.inf if threshold is None else threshold)
    kept = table[(table["relation"] == "") | passes].sort_values("source", kind="stable")
    return kept.assign(**{"source.doubt": kept["source"].map(doubts)})


def baselines(
    examples: pd.DataFrame, ranked: pd.DataFrame, notes: dict[str, Any], seed: int
) -> dict[str, np.ndarray]:
    methods = {}
    if columns.DEEPGINI in ranked:
        methods["deepgini"] = ranked[columns.DEEPGINI].to_numpy()
    if notes["prima"] and not why_nothing_to_learn(examples["error"].to_numpy(), notes["task"]):
        methods["prima"] = prima_scores(examples, ranked, seed)
    elif notes["prima"] and methods:
        methods["prima"] = methods["deepgini"]
    return methods


def _qualities(
    pool: str, methods: dict[str, np.ndarray], gains: np.ndarray, kind: str
) -> list[dict[str, Any]]:
    regression = kind == "regression"
    measured = {"random": random_quality(gains, regression=regression)} | {
        method: quality(scores, gains, regression=regression) for method, scores in methods.items()
    }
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


def _write_rows(path: Path, rows: list[dict[str, Any]], numbers: list[str]) -> None:
    """With its columns and their types, even if there are no labels and so no rows."""
    types = {"pool": "string", "method": "string"} | dict.fromkeys(numbers, "float64")
    types |= {name: "int64" for name in ("inputs", "labelled") if name in types}
    write_table(path, pd.DataFrame(rows, columns=list(types)).astype(types))
