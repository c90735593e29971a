"""What one run of `study.augmentation` mends, and what a second round of labelling finds."""

import argparse
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness import print_table, real_data, run_workflow
from mutamorph.api.subject import GivenSubject
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.rank.features import measure_split
from mutamorph.stages.rank.ranking import Features, rank_inputs, train_scorer
from mutamorph.stages.rank.reference import build_reference
from mutamorph.stages.rank.settings import FeatureConfig, RankerConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import train_subject
from mutamorph.tables import ResultTable


def fashion(_folder: Path, _seed: int, quick: bool) -> dict[str, Any]:
    path = str(real_data() / "fashion-mnist")
    data = {"format": "idx", "test": path, "train": path}
    limits = {"limit": 200, "train_limit": 1000} if quick else {}
    return {"data": data | limits, "model": {"source": "builtin:small_cnn"}}


def caltech(folder: Path, seed: int, _quick: bool) -> dict[str, Any]:
    """Twelve photos of each class train every layer of ResNet-18, and the others test it."""
    random = np.random.default_rng(seed)
    for home in sorted((real_data() / "caltech101/101_ObjectCategories").glob("[!B]*")):
        for position, photo in enumerate(random.permutation(sorted(home.iterdir()))):
            place = folder / ("train" if position < 12 else "test") / home.name
            place.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, place)
    return {
        "data": {"format": "folder", "test": str(folder / "test"), "train": str(folder / "train")},
        "model": {"source": "timm:resnet18.a1_in1k"},
        "preprocess": {"resize": 64, "crop": 64},
        "training": {"epochs": 20, "batch_size": 16, "learning_rate": 0.001, "schedule": "cosine"},
    }


SUBJECTS = {"fashion": fashion, "caltech": caltech}


def repair(name: str, folder: Path, seed: int, quick: bool) -> None:
    """Trains the checkpoint that a user would bring, and then runs the one command."""
    subject, weights = SUBJECTS[name](folder, seed, quick), folder / "checkpoint.safetensors"
    spec = {key: value for key, value in subject.items() if key != "training"} | {"seed": seed}
    train_subject(ConfiguredSubject(spec), TrainingConfig(**subject.get("training", {})), weights)
    subject["model"]["weights"] = str(weights)
    config = {
        "seed": seed,
        "stages": ["failures", "study"],
        "subjects": {name: subject},
        "relations": {"use": ["everyday"], "max_side": 128},
        "validity": {"method": "none"},
        "study": {"augmentation": {"sources": 0, "learning_rate": 0.0003}},
    }
    cost = run_workflow(folder, config, "--cores", "1")
    table = ResultTable.load(folder / "results" / name / "study/augmentation.parquet")
    rows, sources = table.frame, len(table.notes["sources"])
    print(f"{name}: {table.notes['trained']}, {sources} held-out sources, {cost.cpu:.0f} CPU s\n")
    lines = []
    for model, own in rows.groupby("model", sort=False):
        rates, first = own.set_index("relations")["failure_rate"], own.iloc[0]
        shares = [rates[["trained", "held-out"]].mean(), rates["held-out"], rates["other"]]
        verdict = f"{first['verdict']}: {first['reason']}" if model != "original" else ""
        lines.append(
            [model, *(f"{100 * share:.1f}" for share in (first["clean"], *shares)), verdict]
        )
    rates = ["Three worst ladders fail %", "Their held-out levels %", "Other relations %"]
    print_table(["Model", "Clean accuracy %", *rates, "Verdict"], lines)


def rounds(name: str, folder: Path, seed: int, quick: bool) -> None:
    """Labels the first 200 of each pool of 1,000 inputs, at once or as twice 100."""
    path, weights = str(real_data() / name), str(folder / "model.safetensors")
    data = {"format": "idx", "test": path, "train": path, "train_limit": 10_000}
    spec = {"data": data, "model": {"source": "builtin:small_cnn"}, "seed": seed}
    trained = ConfiguredSubject(spec)
    train_subject(trained, TrainingConfig(epochs=1 if quick else 6), weights)
    test, lines = trained.inputs("test"), []
    order = np.random.default_rng(seed).permutation(len(test))
    spare, pooled = test.take(order[:1000]), test.take(order[1000 : 2000 if quick else 5000])
    for size in (0, 100, 1000):
        splits = {"test": (pooled.items, False)}
        splits |= {"validation": (spare.items[:size], spare.labels[:size])} if size else {}
        subject = GivenSubject(trained.model.network, splits, seed=seed)
        config = FeatureConfig(features=["uncertainty", "neighbours", "relations"])
        reference = build_reference(subject, config, [])
        features = {s: Features.of([measure_split(subject, s, reference)]) for s in splits}
        learning, every = features.get("validation", features["test"]), features["test"]
        wrong = every.table["answer"].to_numpy() != pooled.labels
        first, found = train_scorer(learning, RankerConfig(), seed), []
        for start in range(0, len(pooled), 1000):
            pool = replace(every, table=every.table[start : start + 1000])
            queue = rank_inputs(None, pool, first, RankerConfig(), None, seed).queue.frame
            done = queue[:100].assign(label=pooled.labels[queue["source"][:100]])
            pool = replace(pool, sheets=[done])
            second = pool.teach(first)
            rest = rank_inputs(None, pool, second, RankerConfig(), None, seed).queue.frame
            both = [*done["source"], *rest["source"][:100]]
            found.append([wrong[queue["source"][:200]].sum(), wrong[both].sum()])
        once, twice = np.transpose(found)
        lines.append([name, size, wrong.sum(), once.sum(), twice.sum(), (twice - once).tolist()])
    header = ["Data", "Validation inputs", "Mistakes", "One round", "Two rounds", "Gain by pool"]
    print_table(header, lines)


PARTS = {
    "fashion": partial(repair, "fashion"),
    "rounds": partial(rounds, "fashion-mnist"),
    "caltech": partial(repair, "caltech"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"from {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=1, help="the design was chosen with 0")
    parser.add_argument("--quick", action="store_true", help="a little of Fashion-MNIST")
    options = parser.parse_args()
    for part in options.parts or list(PARTS)[: 2 if options.quick else None]:
        with TemporaryDirectory() as folder:
            PARTS[part](Path(folder), options.seed, options.quick)


if __name__ == "__main__":
    main()
