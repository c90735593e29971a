"""Compares the augmented models with the model under test, on samples of follow-ups."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.clean import clean_performance
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.core.verdict import overall, with_tests
from mutamorph.models.model import Model
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.kinds import family_of
from mutamorph.relations.ladders import composite_counts
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.repair import Repair
from mutamorph.stages.study.settings import AugmentationConfig
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable
from mutamorph.validity.validity import Validity

_BATCHES_AT_ONCE = 16


def draw_composites(
    names: list[str], config: AugmentationConfig, random: np.random.Generator
) -> list[str]:
    """The single relations, then distinct composites, each as likely as any other."""
    counts = composite_counts(names, config.strength)[1:]
    strengths = range(2, len(counts) + 2)
    drawn: dict[str, None] = {}
    while len(drawn) < min(config.composites, sum(counts)):
        strength = random.choice(strengths, p=[count / sum(counts) for count in counts])
        steps = random.choice(names, strength, replace=False)
        while len(set(map(family_of, steps))) < strength:
            steps = random.choice(names, strength, replace=False)
        drawn["+".join(steps)] = None
    return [*names, *drawn]


def compare(
    subject: Subject,
    models: Mapping[str, Model],
    relations: RelationsConfig,
    validity: Validity,
    config: AugmentationConfig,
    tolerance: float | None = None,
    bucket: float | None = None,
    repair: Repair | None = None,
) -> dict[str, ResultTable]:
    """`models` differ only in their weights. The first is the baseline, and sets a tolerance."""
    data, baseline = subject.dataset("test"), next(iter(models))
    clean = {name: model.predict(data) for name, model in models.items()}
    task = subject.task.fitted(lambda: clean[baseline], tolerance, bucket)
    pool = repair.unused_sources(subject) if repair else np.arange(len(data))
    parts, failing = [], []
    for draw in progress(range(1 if repair else config.draws), "comparing", unit="draw"):
        random = np.random.default_rng(derive_seed(subject.seed, "augmentation", draw))
        names = relations.names if repair else draw_composites(relations.names, config, random)
        sampled = relations.model_copy(update={"composites": names})
        sources = np.sort(random.permutation(pool)[: config.sources or None])
        followups = Followups(data, sampled, subject.seed)
        sampled.refuse_directions("The comparison of trained models")
        criteria = Criteria(task, sampled, subject.classes)
        counts, pairs = _count(models, clean, followups, sources, validity, criteria)
        counts.insert(1, "draw", draw)
        parts.append(counts)
        failing.append(pairs)
    table = pd.concat(parts, ignore_index=True)
    table["relations"] = _kinds(table, repair)
    # Draws overlap, and a pair that is met again is no more evidence.
    pairs = pd.concat(failing).drop_duplicates(["model", "source", "relation"])
    labels, errors = None if data.labels is None else data.labels[pool], {}
    if labels is not None and (known := task.is_labelled(labels)).any():
        errors = {name: task.errors(own[pool][known], labels[known]) for name, own in clean.items()}
    outputs = len(subject.classes or ())
    quality = {m: clean_performance(task, own[pool], labels, outputs) for m, own in clean.items()}
    scopes = [list(table["relation"].unique()), *([repair.held_out] if repair else [])]
    guessing = [name for name in models if quality[name]["warning"]]
    summary = _summary(table)
    summary.insert(1, "clean", np.array([quality[m]["value"] for m in summary["model"]], float))
    judged = (
        {"model": name, **verdict(name, baseline, pairs, scopes, errors, guessing)}
        for name in list(models)[1:]
    )
    notes: dict[str, Any] = {"metric": quality[baseline]["metric"], "draws": len(parts)}
    if repair:
        notes |= {"trained": repair.weak, "held_out": repair.held_out}
        notes["sources"] = sources.tolist()
    return {
        "augmentation": ResultTable.of(summary.merge(pd.DataFrame(judged), how="left"), notes),
        "augmentation_draws": ResultTable.of(table),
    }


def verdict(
    model: str,
    baseline: str,
    pairs: pd.DataFrame,
    scopes: list[list[str]],
    errors: Mapping[str, np.ndarray],
    guessing: list[str],
) -> dict[str, Any]:
    """That of `compare`, from the failing `pairs`. It must be "better" on each list of relations.

    `errors` holds each model's error on each labelled source.
    """
    signs = pairs["model"].map({model: 1, baseline: -1})
    changes = signs.groupby([pairs["source"], pairs["relation"]]).sum().reset_index(name="sign")
    lost = errors[model] - errors[baseline] if errors else None
    for names in scopes:
        own = changes[changes["relation"].isin(names)]
        counts = {
            key: own.loc[own["sign"] == sign, "relation"]
            .value_counts()
            .reindex(names, fill_value=0)
            for key, sign in {"new": 1, "fixed": -1}.items()
        }
        relations = with_tests(pd.DataFrame(counts).reset_index(names="relation"))
        by_source = own.groupby("source")["sign"].sum().to_numpy()
        found = overall(by_source, lost, relations, [model in guessing, baseline in guessing])
        if found["verdict"] != "better":
            break
    if found["verdict"] == "better" and not errors:
        found |= {"verdict": "unclear", "reason": "without test labels, it may be less accurate"}
    return {key: found[key] for key in ("p_value", "verdict", "reason")}


def _count(
    models: Mapping[str, Model],
    clean: Mapping[str, np.ndarray],
    followups: Followups,
    sources: np.ndarray,
    validity: Validity,
    criteria: Criteria,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each model and relation, and one for each model and failing pair."""
    tree, parts = followups.tree, []
    names, valid = np.array(tree.names, object), np.zeros(tree.size, np.int64)
    for block in followups.blocks(sources):
        grids = {name: np.repeat(own[block, None], tree.size, 1) for name, own in clean.items()}
        is_valid, wanted = np.zeros((2, len(block), tree.size), bool)
        wanted[:, 1:] = True
        stream: Iterator[Any] = iter(validity.valid_only(followups.walk(block, wanted)))
        # Each follow-up is built and validated once, for all of the models.
        while batches := list(islice(stream, _BATCHES_AT_ONCE)):
            for name, model in models.items():
                for ids, scores in model.run(batches, followups.describe):
                    cells = np.searchsorted(block, ids[:, 0]), ids[:, 1]
                    grids[name][cells] = model.task.decide(scores).cpu().numpy()
                    is_valid[cells] = True
        valid += is_valid.sum(0)
        for name, grid in grids.items():
            rows, nodes = np.nonzero(criteria.judge(block, grid, None).failed & is_valid)
            types = criteria.task.fault_types(grid[rows, 0], grid[rows, nodes])
            found = {"source": block[rows], "relation": names[nodes], "type": types}
            parts.append(pd.DataFrame({"model": name, **found}))
    pairs = pd.concat(parts)
    every = pd.MultiIndex.from_product([list(models), names[1:]], names=["model", "relation"])
    counts = (
        pairs.groupby(every.names)["type"].agg(["size", "nunique"]).reindex(every, fill_value=0)
    )
    columns = {
        "strength": np.tile(tree.depths[1 : tree.size], len(models)),
        "pairs": len(sources),
        "valid": np.tile(valid[1:], len(models)),
        "failures": counts["size"],
        "failure_rate": counts["size"] / len(sources),
        "fault_types": counts["nunique"],
    }
    return pd.DataFrame(columns, every).reset_index(), pairs


def _kinds(table: pd.DataFrame, repair: Repair | None) -> Any:
    if repair is None:
        return np.where(table["strength"] > 1, "composite", "single")
    kinds = dict.fromkeys(repair.weak, "trained") | dict.fromkeys(repair.held_out, "held-out")
    return table["relation"].map(kinds).fillna("other")


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    """For each model and kind of relation, the mean over the draws, and the extreme draws."""
    draws = table.groupby(["model", "relations", "draw"], sort=False)
    means = draws[["failure_rate", "fault_types"]].mean().groupby(level=[0, 1], sort=False)
    rates = means["failure_rate"]
    extremes = {"lowest_draw": rates.min(), "highest_draw": rates.max()}
    return means.mean().assign(**extremes).reset_index()
