"""The trained models that the mutation and search benchmarks share.

`python -m benchmarks.mutation_lab mnist` trains what is missing and prints each operator's
target. Weights are kept in $MUTAMORPH_BENCHMARK_CACHE (default: results/benchmarks).
"""

import argparse
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

from benchmarks.harness import cache_folder, print_table, real_data
from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.models.model import Model
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.applicable import search_space
from mutamorph.stages.mutation.instances import (
    ease_of,
    load_instances,
    measure_judges,
    save_instances,
)
from mutamorph.stages.mutation.mutants import CONTROL, ORIGINAL, Mutant
from mutamorph.stages.mutation.outcomes import read_outcomes, weak_rows, write_outcomes
from mutamorph.stages.mutation.search import SearchSpace
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.stages.mutation.trainer import Trainer
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.subject import Subject
from mutamorph.subjects.supervised import train_subject

TARGET_OPERATORS = (
    "TCL",
    "TRD",
    "TUD",
    "TAN",
    "TCO",
    "HLR",
    "HNE",
    "ACH",
    "ARM",
    "RAW",
    "WCI",
    "OCH",
)
FAULT_FREE_JUDGES = 60


@dataclass(frozen=True)
class Size:
    folder: str
    train: int
    validation: int
    test: int


SIZES = {
    "mnist": Size("mnist", train=7000, validation=3000, test=10000),
    "fashion": Size("fashion-mnist", train=3500, validation=2000, test=5000),
    "quick": Size("mnist", train=300, validation=200, test=300),
}


class Lab:
    """A subject with its guides and judges. Whatever is asked for is trained once and kept."""

    recipe = TrainingConfig(epochs=4, batch_size=128, learning_rate=0.012, schedule="linear")
    config = MutationConfig.model_validate(
        {
            "search": "full",
            "operators": [
                {"name": name, "layers": {"ACH": ["dense"], "WCI": ["conv1"]}.get(name)}
                for name in TARGET_OPERATORS
            ],
        }
    )

    def __init__(self, name: str, seed: int = 0, guides: int = 5) -> None:
        self.config = self.config.model_copy(update={"guides": guides})
        self.name, self.size, self.seed = name, SIZES[name], seed
        self.folder = cache_folder() / (f"{name}-{seed}" if seed else name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.measured: set[str] = set()
        self._loaded: dict[tuple[str, str], list[Model]] = {}

    @cached_property
    def subject(self) -> Subject:
        """Its own model is one more fault-free instance, which neither guides nor judges."""
        weights = self.folder / "model.safetensors"
        with FileLock(self.folder / "model.lock"):
            if not weights.exists():
                self._write_splits()
                train_subject(ConfiguredSubject(self._spec), self.recipe, weights)
        return ConfiguredSubject(self._spec | {"trained": str(weights)})

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.subject, self.recipe)

    @cached_property
    def space(self) -> SearchSpace:
        return search_space(self.config, self.name, self.trainer.setup)

    @cached_property
    def weak(self) -> np.ndarray:
        """Rows of the test split."""
        ease = ease_of(self.guides(ORIGINAL), self.subject.dataset("test"))
        return weak_rows(ease, self.config.weak, self.subject.task)

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.space, self.outcomes, self.weak, self.config.killing)

    def guides(self, name: str) -> list[Model]:
        return self._instances(name, "guides", self.config.guides)

    def judges(self, name: str) -> list[Model]:
        return self._instances(name, "judges", self.config.judges)

    def originals(self) -> list[Model]:
        """Fault-free judges, for trials that redraw them."""
        further = FAULT_FREE_JUDGES - 2 * self.config.judges
        return (
            self.judges(ORIGINAL)
            + self.judges(CONTROL)
            + self._instances(CONTROL, "spare", further)
        )

    def outcomes(self, name: str) -> dict[str, np.ndarray]:
        self.measured.add(name)
        path = self.folder / name / "judges.npz"
        with FileLock(self.folder / f"{name}.npz.lock"):
            if not path.exists() or "guessing" not in read_outcomes(path):
                write_outcomes(path, measure_judges(self.subject, self.judges(name)))
        return read_outcomes(path)

    def targets(self) -> dict[str, str | None]:
        return {
            operator: self.analysis.target(search, ("train", "weak"))
            for operator, search in self.space.searches.items()
        }

    @property
    def _spec(self) -> dict:
        splits = {s: str(self.folder / f"{s}.npz") for s in ("train", "validation", "test")}
        model = {"source": f"{Path(__file__).with_name('mutation_network.py')}:network"}
        return {"data": {"format": "numpy", **splits}, "model": model, "seed": self.seed}

    def _write_splits(self) -> None:
        """Class k keeps 100 - 5k percent of its training images, so that there are rare classes."""
        source = str(real_data() / self.size.folder)
        spec = DataSpec.model_validate({"data": {"format": "idx", "test": source, "train": source}})
        pool, test = read_split(spec, "train"), read_split(spec, "test")
        assert pool.labels is not None
        rows = np.arange(self.size.validation, len(pool))
        kept = rows[np.random.default_rng(0).random(len(rows)) < 1 - 0.05 * pool.labels[rows]]
        parts = {
            "train": pool.take(kept[: self.size.train]),
            "validation": pool.take(slice(self.size.validation)),
            "test": test.take(slice(self.size.test)),
        }
        for split, data in parts.items():
            write_outcomes(
                self.folder / f"{split}.npz", {"images": data.items, "labels": data.labels}
            )

    def _instances(self, name: str, role: str, count: int) -> list[Model]:
        if (name, role) not in self._loaded:
            file = f"{role}-{count}" if role == "guides" else role
            path, mutant = self.folder / name / f"{file}.safetensors", Mutant.parse(name)
            with FileLock(self.folder / f"{name}.{role}.lock"):
                if not path.exists():
                    save_instances(path, mutant, self.trainer.instances(mutant, role, count))
            self._loaded[name, role] = load_instances(self.subject, path)
        return self._loaded[name, role]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SIZES)
    lab = Lab(parser.parse_args().name)
    analysis = lab.analysis
    accuracy = 1 - analysis.original_totals["test"] / len(lab.subject.dataset("test"))
    print(f"Accuracy of the original: {accuracy.mean():.2%}, at least {accuracy.min():.2%}.")
    print(f"Weak set: {len(lab.weak)} inputs.\n")
    lab.guides(CONTROL)
    lab.originals()
    rows = []
    for operator, search in lab.space.searches.items():
        score = analysis.score(search, analysis.kills("weak"))
        if target := analysis.target(search, ("train", "weak")):
            lab.guides(target)
        weak = "" if score is None else f"{score:.0%}"
        rows.append([operator, f"{analysis.killability(search):.0%}", weak, target or "none"])
    print_table(["Operator", "Killability", "Weak set's score", "Target"], rows)
    print(f"{len(lab.measured)} configurations, {time.process_time():.0f} CPU-seconds.")


if __name__ == "__main__":
    main()
