"""Compares the plain and the augmented models on seeded samples of composites and sources."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from mutamorph.core.clean import clean_performance
from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.models.model import Model
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.kinds import family_of
from mutamorph.relations.ladders import composite_counts
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.direct import Judging
from mutamorph.stages.study.saving import save
from mutamorph.stages.study.settings import AugmentationConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject

PLAIN = "plain"


def with_weights(spec: dict, path: str) -> Subject:
    return ConfiguredSubject(spec | {"model": spec["model"] | {"weights": None}, "trained": path})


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
    subjects: Mapping[str, Subject],
    relations: RelationsConfig,
    judging: Judging,
    config: AugmentationConfig,
    folder: Path,
) -> None:
    """`subjects` differ only in their weights. The plain model sets the tolerance for all."""
    plain = subjects[PLAIN]
    data, seed = plain.dataset("test"), plain.seed
    clean = {name: subject.model.predict(data) for name, subject in subjects.items()}
    parts = []
    for draw in progress(range(config.draws), "comparing", unit="draw"):
        random = np.random.default_rng(derive_seed(seed, "augmentation", draw))
        composites = draw_composites(relations.names, config, random)
        sampled = relations.model_copy(update={"composites": composites})
        sources = np.sort(random.permutation(len(data))[: config.sources or None])
        followups = Followups(data, sampled, seed)
        criteria = judging.criteria(plain, sampled, clean[PLAIN])
        for name, subject in subjects.items():
            counts = _count(subject.model, clean[name], followups, sources, judging, criteria)
            parts.append(pd.DataFrame({"model": name, "draw": draw, **counts}))
    table = pd.concat(parts, ignore_index=True)
    save(folder, "augmentation_draws", table)
    quality = {
        name: clean_performance(plain.task, predictions, data.labels, len(plain.classes or ()))
        for name, predictions in clean.items()
    }
    summary = _summary(table)
    summary.insert(1, "clean", [quality[name]["value"] for name in summary["model"]])
    notes = {"metric": quality[PLAIN]["metric"], "draws": config.draws}
    save(folder, "augmentation", summary.astype({"clean": float}), notes)


def _count(
    model: Model,
    clean: np.ndarray,
    followups: Followups,
    sources: np.ndarray,
    judging: Judging,
    criteria: Criteria,
) -> dict[str, np.ndarray]:
    tree = followups.tree
    valid, failures = np.zeros((2, tree.size), np.int64)
    types: list[set[int]] = [set() for _ in range(tree.size)]
    for block in followups.blocks(sources):
        grid = np.repeat(clean[block, None], tree.size, 1)
        is_valid, wanted = np.zeros(grid.shape[:2], bool), np.ones(grid.shape[:2], bool)
        wanted[:, 0] = False
        for ids, scores in model.run(
            judging.validity.valid_only(followups.walk(block, wanted)), followups.describe
        ):
            cells = np.searchsorted(block, ids[:, 0]), ids[:, 1]
            grid[cells], is_valid[cells] = model.task.decide(scores).cpu().numpy(), True
        failed = criteria.judge(block, grid, None).failed & is_valid
        valid += is_valid.sum(0)
        failures += failed.sum(0)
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
    }


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    """For each model and kind of relation, the mean over the draws, and the extreme draws."""
    kinds = table.assign(relations=np.where(table["strength"] > 1, "composite", "single"))
    draws = kinds.groupby(["model", "relations", "draw"], sort=False)
    means = draws[["failure_rate", "fault_types"]].mean().groupby(level=[0, 1], sort=False)
    rates = means["failure_rate"]
    extremes = {"lowest_draw": rates.min(), "highest_draw": rates.max()}
    return means.mean().assign(**extremes).reset_index()
