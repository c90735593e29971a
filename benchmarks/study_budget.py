"""Failing sources that budget mode finds, beside 10 random composites for each source."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.stats import hypergeom

from benchmarks.harness import print_table, real_data
from benchmarks.validity import fitted
from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.criteria import Criteria
from mutamorph.relations.followups import Followups
from mutamorph.relations.settings import RelationsConfig
from mutamorph.stages.study.budget import Run, runner, search
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject
from mutamorph.subjects.supervised import train_subject
from mutamorph.validity.validity import Validity

RANDOM_COMPOSITES = 10
RELATIONS = RelationsConfig(strength=5).for_modality("image")


def digit_subject(name: str, limit: int | None, cache: Path) -> Subject:
    """LeNet-5, trained on 10,000 images."""
    folder = str(real_data() / name)
    data = {"format": "idx", "test": folder, "train": folder, "limit": limit, "train_limit": 10_000}
    spec, weights = (
        {"data": data, "model": {"source": "builtin:lenet5"}},
        cache / f"{name}.safetensors",
    )
    if not weights.exists():
        train_subject(ConfiguredSubject(spec), TrainingConfig(epochs=4, schedule="linear"), weights)
    return ConfiguredSubject(spec | {"trained": str(weights)})


def photo_subject(folder: str, limit: int) -> Subject:
    path = str(real_data() / folder)
    data = {"format": "folder", "test": path, "limit": limit, "labelled": False}
    return ConfiguredSubject({"data": data, "model": {"source": "timm:resnet18.a1_in1k"}})


def validity_for(subject: Subject) -> Validity:
    clean = subject.inputs("train" if "train" in subject.splits else "test")
    return Validity(*fitted(clean, "auto"))


class Memo:
    """Remembers the scores of each pair on disk. A pass counts whether or not it was remembered."""

    def __init__(self, run: Run, path: Path) -> None:
        self.run, self.path = run, path
        self.known: dict[tuple[int, int], np.ndarray | None] = {}
        if path.exists():
            with np.load(path) as saved:
                self.known = dict(
                    zip(map(tuple, saved["pairs"].tolist()), saved["scores"], strict=True)
                )

    def __call__(self, sources: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = list(zip(sources.tolist(), nodes.tolist(), strict=True))
        if new := [at for at, pair in enumerate(pairs) if pair not in self.known]:
            kept, scores = self.run(sources[new], nodes[new])
            self.known |= {pairs[new[at]]: row for at, row in zip(kept, scores, strict=True)}
        valid = [at for at, pair in enumerate(pairs) if pair in self.known]
        return np.array(valid, int), np.array([self.known[pairs[at]] for at in valid])

    def save(self) -> None:
        np.savez(self.path, pairs=list(self.known), scores=np.stack(list(self.known.values())))


def random_finds(run: Run, sources: int, composites: np.ndarray, tried: int) -> float:
    """Tries `tried` composites a source, and gives the exact mean over every 10 of those."""
    random, everyone = np.random.default_rng(1), np.arange(sources)
    before = run(everyone, np.zeros_like(everyone))[1].argmax(1)
    nodes = np.concatenate([random.choice(composites, tried, replace=False) for _ in everyone])
    kept, scores = run(everyone.repeat(tried), nodes)
    failures = np.bincount(kept // tried, scores.argmax(1) != before[kept // tried], sources)
    return float(hypergeom.sf(0, tried, failures, RANDOM_COMPOSITES).sum())


def row(name: str, subject: Subject, cache: Path, tried: int, seeds: int) -> list[str]:
    followups, validity = Followups(subject.inputs("test"), RELATIONS, 0), validity_for(subject)
    sources = len(followups.dataset)
    memo = Memo(runner(subject, followups, validity), cache / f"{name}-{sources}.npz")
    baseline = random_finds(memo, sources, np.flatnonzero(followups.tree.depths > 1), tried)
    # The baseline's passes on the sources are not counted, and ours are.
    passes = RANDOM_COMPOSITES * sources // 3
    runs = [
        search(
            memo,
            subject.task,
            lambda _: Criteria(subject.task, RELATIONS, subject.classes),
            sources,
            passes,
            seed,
        )
        for seed in range(seeds)
    ]
    memo.save()
    equal = [
        f"{run.found_at[int(np.ceil(baseline)) - 1]:,}" if len(run.sources) >= baseline else "never"
        for run in runs
    ]
    found = " / ".join(f"{len(run.sources):,}" for run in runs)
    random = [f"{RANDOM_COMPOSITES * sources:,}", f"{baseline:,.1f}"]
    return [name, f"{sources:,}", *random, f"{passes:,}", found, " / ".join(equal)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="500 digits, and no photos")
    parser.add_argument("--photos", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    headings = ["Data", "Sources", "Random: passes", "Random: failing sources", "Budget: passes"]
    headings += ["Budget: failing sources, by seed", "Passes to equal random"]
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(os.environ.get("MUTAMORPH_BENCHMARK_CACHE", scratch))
        cache.mkdir(parents=True, exist_ok=True)
        subjects = {"MNIST": digit_subject("mnist", 500 if options.quick else None, cache)}
        if not options.quick:
            subjects["ImageNet sample"] = photo_subject("imagenet-sample/images", options.photos)
        rows = [row(name, subject, cache, 12, options.seeds) for name, subject in subjects.items()]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
