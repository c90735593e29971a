"""The ranking benchmark's subjects. Models and features are computed once and cached.

Each has an evaluation pool (its `test` split), which the benchmark halves again and again, and
most have a disjoint development pool (its `validation` split), on which settings are chosen.
"""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from benchmarks.harness import cache_folder, real_data
from mutamorph.core.dataset import Dataset
from mutamorph.data.batches import read_batches
from mutamorph.data.settings import Split
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.rank.measuring import Measured, Measurer, batch_groups
from mutamorph.stages.rank.reference import spec_for
from mutamorph.stages.rank.settings import FeatureConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject
from mutamorph.subjects.supervised import train_subject

DATA = real_data()
CACHE = cache_folder() / "ranking"
CNN = f"{__file__}:cnn"
Halves = tuple[pd.DataFrame, pd.DataFrame]


def cnn(channels: int = 1, side: int = 28) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 16, 4, stride=2, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Dropout(0.4),
        nn.Linear(32 * (side // 4) ** 2, 96),
        nn.ReLU(),
        nn.Linear(96, 10),
    )


def _data(format: str, test: object, validation: object, train: object, **more: Any) -> dict:
    splits = {"test": test, "validation": validation, "train": train}
    return {"format": format, **{k: str(DATA / str(v)) for k, v in splits.items() if v}, **more}


@dataclass
class Case:
    spec: dict[str, Any]
    weights: str | None
    """The name of the model in the cache."""
    epochs: int = 0
    prima: dict[str, Any] | None = None
    adversarial: bool = False
    features: list[str] | None = None

    @cached_property
    def subject(self) -> Subject:
        if self.spec["data"]["format"] == "kdd":
            _write_distinct_kdd()
        if self.weights is None:
            return ConfiguredSubject(self.spec)
        path = CACHE / f"{self.weights}.safetensors"
        if not path.exists():
            recipe = TrainingConfig(epochs=self.epochs, schedule="cosine")
            own = CASES[self.weights]
            train_subject(ConfiguredSubject(own.spec), recipe, path) if own is self else own.subject
        return ConfiguredSubject({**self.spec, "trained": str(path)})

    @cached_property
    def measurer(self) -> Measurer:
        config = FeatureConfig.model_validate({"prima": self.prima or {"setting": "full"}})
        config = FeatureConfig(features=self.features) if self.features else config
        spec = spec_for(self.subject, config, [])
        return Measurer(self.subject, self.subject.inputs("test"), spec)

    def pool(self, split: Split, most: int | None) -> Dataset:
        data = self.subject.dataset(split)
        data = data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:most]))
        return _half_attacked(self.subject, data) if self.adversarial else data

    def halves(self, name: str, split: Split, most: int | None, count: int) -> Iterator[Halves]:
        """The pool halved `count` times, with neighbours from the training set and one half."""
        subject, data = self.subject, self.pool(split, most)
        measured = self.measured(f"{name}-{split}", data)
        gains = subject.task.errors(subject.task.decide(measured.scores).numpy(), data.labels)
        train = [subject.dataset("train")] if "train" in subject.splits else []
        embedded = [self.embedded(each) for each in train]
        for seed in range(count):
            learns = np.random.default_rng(seed).permutation(len(data)) < len(data) // 2
            labels = np.concatenate([data.labels[learns], *(each.labels for each in train)])
            rows = np.flatnonzero(np.append(learns, np.ones(len(labels) - learns.sum())))
            both = Measured.joined([replace(measured, columns={}), *embedded], rows)
            known = both.as_neighbours(subject.task, labels)
            features = self.measurer.features(measured, known, measured.keys)
            table = pd.DataFrame(features | {"error": gains})
            yield table[learns], table[~learns]

    def measured(self, name: str, data: Dataset) -> Measured:
        """Vectors cost one pass, so only the features are cached."""
        embedded = self.embedded(data)
        path = CACHE / f"{name}-{len(data)}{'-without-prima' * bool(self.features)}.npz"
        if not path.exists():
            columns = self.measurer.measure(read_batches(data)).columns
            np.savez(path, **{key: np.stack(list(values)) for key, values in columns.items()})
        columns = {
            key: values if values.ndim == 1 else np.fromiter(values, object, len(values))
            for key, values in np.load(path).items()
        }
        return replace(embedded, columns=columns)

    def embedded(self, data: Dataset) -> Measured:
        groups = list(batch_groups(read_batches(data)))
        ids = np.concatenate([own for group in groups for own, _ in group])
        return Measured.joined(list(map(self.measurer.embed, groups)), np.argsort(ids))


def _half_attacked(subject: Subject, data: Dataset, epsilon: float = 0.03) -> Dataset:
    """Every second image after ten steps of BIM, rounded to bytes within `epsilon`."""
    model, items = subject.model, data.items.copy()
    clean, labels = torch.tensor(items[::2]) / 255, torch.tensor(data.labels[::2])
    images, reach = clean.clone(), int(epsilon * 255) / 255
    for _ in range(10):
        images.requires_grad_()
        loss = nn.functional.cross_entropy(model.scores(model.prepare(images)), labels)
        step = torch.autograd.grad(loss, images)[0].sign() * epsilon / 4
        images = (images.detach() + step).clamp(clean - reach, clean + reach).clamp(0, 1)
    items[::2] = (images * 255).round().numpy()
    return replace(data, items=items)


def _write_distinct_kdd() -> None:
    """No record occurs twice, within a file or across the two."""
    seen: set[bytes] = set()
    for name, file in {"train": "kddcup.data_10_percent.gz", "test": "corrected.gz"}.items():
        if (CACHE / "kdd-test.csv").exists():
            return
        lines = gzip.decompress((DATA / "kddcup99" / file).read_bytes()).splitlines()
        records = {line.rpartition(b",")[0]: line for line in lines}
        fresh = [line for record, line in records.items() if record not in seen]
        seen |= records.keys()
        kept = np.random.default_rng(0).permutation(len(fresh))[:20_000]
        (CACHE / f"kdd-{name}.csv").write_bytes(b"\n".join(fresh[row] for row in kept))


_FASHION = {
    "data": _data(
        "idx",
        "fashion-mnist/t10k",
        "fashion-mnist/t10k",
        "fashion-mnist/train",
        shares={"test": 3, "validation": 2},
    ),
    "model": {"source": CNN},
}
CASES = {
    "mnist": Case(
        {
            "data": _data(
                "idx",
                "mnist",
                "mnist",
                "mnist",
                limit=6000,
                validation_limit=4000,
                train_limit=20_000,
            ),
            "model": {"source": "builtin:lenet5"},
        },
        "mnist",
        epochs=6,
    ),
    "fashion": Case(_FASHION, "fashion", epochs=20),
    "usps": Case(
        {
            "data": _data(
                "usps", "usps/zip.test.gz", "usps/zip.train.gz", None, validation_limit=1500
            ),
            "model": {"source": "builtin:lenet5"},
            "preprocess": {"resize": 28},
        },
        "mnist",
    ),
    "cifar10": Case(
        {
            "data": _data("cifar", "cifar10", None, "cifar10"),
            "model": {"source": CNN, "arguments": {"channels": 3, "side": 32}},
        },
        "cifar10",
        epochs=15,
    ),
    "cifar10_resnet": Case(
        {
            "data": _data("cifar", "cifar10", None, "cifar10", limit=600),
            "model": {"source": "builtin:head", "backbone": "timm:resnet18.a1_in1k"},
            "preprocess": {"resize": 64, "crop": 64},
        },
        "cifar10_resnet",
        epochs=10,
        prima={"setting": "light"},
    ),
    "adversarial": Case(_FASHION, "fashion", adversarial=True),
    "trec": Case(
        {
            "data": _data(
                "trec",
                *["trec/train_5500.label"] * 3,
                shares={"test": 1200, "validation": 750, "train": 3000},
                encoding="latin-1",
            ),
            "model": {"source": "builtin:text_bag"},
        },
        "trec",
        epochs=8,
    ),
    "sst2": Case(
        {
            "data": _data("glue", "sst2/SST-2/dev.tsv", None, None, limit=400),
            "model": {"source": "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"},
        },
        None,
        prima={"setting": "light", "model_mutants": 3, "input_mutants": 3},
    ),
    "kdd": Case(
        {
            "data": _data(
                "kdd",
                *[CACHE.resolve() / f"kdd-{name}.csv" for name in ("test", "test", "train")],
                limit=4000,
                validation_limit=2000,
            ),
            "model": {"source": "builtin:table_mlp"},
        },
        "kdd",
        epochs=4,
    ),
    "udacity": Case(
        {
            "task": "regression",
            "data": _data("udacity", "udacity-sim", None, "udacity-sim", shares={"test": 0.6}),
            "model": {"source": "builtin:small_cnn"},
            "max_side": 64,
        },
        "udacity",
        epochs=60,
    ),
}
