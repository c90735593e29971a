"""Compares the augmented models with their baselines on samples of composites and sources."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mutamorph.core.clean import clean_performance
from mutamorph.core.paired import Verdict, paired_test
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.models.model import Model
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.kinds import family_of
from mutamorph.relations.ladders import composite_counts
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.settings import AugmentationConfig
from mutamorph.subjects.subject import Subject
from mutamorph.tables import ResultTable
from mutamorph.validity.validity import Validity

BASELINES = ("original", "plain")
"""The weights that the user brought, if any, and the model that was trained without follow-ups."""
# Withholding advice raises no false alarm, so a loss of accuracy takes less evidence than a gain.
_LEVEL, _HINT_LEVEL = 0.05, 0.1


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
) -> dict[str, ResultTable]:
    """`models` differ only in their weights. The first sets a regressor's tolerance for all."""
    data, parts = subject.dataset("test"), []
    clean = {name: model.predict(data) for name, model in models.items()}
    task = subject.task.fitted(lambda: next(iter(clean.values())), tolerance, bucket)
    failures = {name: np.zeros(len(data)) for name in models}
    for draw in progress(range(config.draws), "comparing", unit="draw"):
        random = np.random.default_rng(derive_seed(subject.seed, "augmentation", draw))
        composites = draw_composites(relations.names, config, random)
        sampled = relations.model_copy(update={"composites": composites})
        sources = np.sort(random.permutation(len(data))[: config.sources or None])
        followups = Followups(data, sampled, subject.seed)
        sampled.refuse_directions("The comparison of trained models")
        criteria = Criteria(task, sampled, subject.classes)
        for name, model in models.items():
            counts, by_source = _count(model, clean[name], followups, sources, validity, criteria)
            failures[name][sources] += by_source
            parts.append(pd.DataFrame({"model": name, "draw": draw, **counts}))
    labels, errors = data.labels, {}
    if labels is not None and (known := task.is_labelled(labels)).any():
        errors = {name: task.errors(own[known], labels[known]) for name, own in clean.items()}
    outputs = len(subject.classes or ())
    quality = {name: clean_performance(task, own, labels, outputs) for name, own in clean.items()}
    guessing = [name for name in models if quality[name]["warning"]]
    table = pd.concat(parts, ignore_index=True)
    summary = _summary(table)
    summary.insert(1, "clean", np.array([quality[m]["value"] for m in summary["model"]], float))
    summary = summary.merge(verdicts(failures, errors, guessing), how="left")
    notes = {"metric": quality["plain"]["metric"], "draws": config.draws}
    return {
        "augmentation": ResultTable.of(summary, notes),
        "augmentation_draws": ResultTable.of(table),
    }


def verdicts(
    failures: Mapping[str, np.ndarray], errors: Mapping[str, np.ndarray], guessing: list[str]
) -> pd.DataFrame:
    """From each source's failures and clean error, by model.

    A method is better if it fails less often than every baseline, and shows no loss of accuracy.
    Without labels that cannot be shown, and a model that ignores its input would fail least.
    """
    baselines = [name for name in BASELINES if name in failures]
    methods, rows = [name for name in failures if name not in BASELINES], []
    for name in methods:
        tests = [paired_test(failures[name] - failures[other]) for other in baselines]
        found = {test.verdict(_LEVEL / len(methods)) for test in tests}
        losses = [paired_test(errors[name] - errors[other]) for other in baselines if errors]
        is_hinted = any(loss.verdict(_HINT_LEVEL) == "worse" for loss in losses)
        verdict: Verdict = "unclear"
        if "worse" in found | {loss.verdict(_LEVEL) for loss in losses}:
            verdict = "worse"
        elif found == {"better"} and errors and not is_hinted and name not in guessing:
            verdict = "better"
        rows.append((name, max(test.p_value for test in tests), verdict))
    return pd.DataFrame(rows, columns=["model", "p_value", "verdict"])


def _count(
    model: Model,
    clean: np.ndarray,
    followups: Followups,
    sources: np.ndarray,
    validity: Validity,
    criteria: Criteria,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A row for each relation, and the failures of each source."""
    tree, by_source = followups.tree, []
    valid, failures = np.zeros((2, tree.size), np.int64)
    types: list[set[int]] = [set() for _ in range(tree.size)]
    for block in followups.blocks(sources):
        grid = np.repeat(clean[block, None], tree.size, 1)
        is_valid, wanted = np.zeros(grid.shape[:2], bool), np.ones(grid.shape[:2], bool)
        wanted[:, 0] = False
        for ids, scores in model.run(
            validity.valid_only(followups.walk(block, wanted)), followups.describe
        ):
            cells = np.searchsorted(block, ids[:, 0]), ids[:, 1]
            grid[cells], is_valid[cells] = model.task.decide(scores).cpu().numpy(), True
        failed = criteria.judge(block, grid, None).failed & is_valid
        valid += is_valid.sum(0)
        failures += failed.sum(0)
        by_source.append(failed.sum(1))
        for node, rows in enumerate(failed.T):
            types[node].update(criteria.task.fault_types(grid[rows, 0], grid[rows, node]).tolist())
    return {
        "relation": np.array(tree.names[1:]),
        "strength": tree.depths[1 : tree.size],
        "pairs": np.full(tree.size - 1, len(sources)),
        "valid": valid[1:],
        "failures": failures[1:],
        "failure_rate": failures[1:] / len(sources),
        "fault_types": np.array([len(own) for own in types[1:]]),
    }, np.concatenate(by_source)


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    """For each model and kind of relation, the mean over the draws, and the extreme draws."""
    kinds = table.assign(relations=np.where(table["strength"] > 1, "composite", "single"))
    draws = kinds.groupby(["model", "relations", "draw"], sort=False)
    means = draws[["failure_rate", "fault_types"]].mean().groupby(level=[0, 1], sort=False)
    rates = means["failure_rate"]
    extremes = {"lowest_draw": rates.min(), "highest_draw": rates.max()}
    return means.mean().assign(**extremes).reset_index()
