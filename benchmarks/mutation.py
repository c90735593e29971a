"""What mutation analysis costs, and how often it kills a model that has no fault.

Run with `python -m benchmarks.mutation`. The targets are printed by `benchmarks.mutation_lab`.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.harness import cpu_seconds, print_table
from benchmarks.mutation_lab import Lab
from mutamorph.data.batches import device
from mutamorph.models.recipe import TrainingConfig
from mutamorph.stages.mutation.instances import measure_judges, template
from mutamorph.stages.mutation.mutants import ORIGINAL, Mutant
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.stages.mutation.statistics import compare
from mutamorph.stages.mutation.trainer import Trainer

INSTANCES = 10
TRIALS = 4000


def seconds(work: Callable[[], object]) -> float:
    """CPU time, which on a GPU would miss the device's work."""
    if device().type == "cpu":
        return cpu_seconds(work)
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def plain_loop(trainer: Trainer, count: int) -> None:
    """One instance after another, as PyTorch's tutorial trains, on tensors that are in memory."""
    examples, recipe = trainer.examples, trainer.recipe
    data = TensorDataset(examples.inputs(np.arange(len(examples))), examples.targets)
    for seed in range(count):
        network = trainer.subject.built(seed).network.to(device())
        optimizer = torch.optim.Adam(network.parameters(), recipe.learning_rate)
        for _ in range(recipe.epochs):
            for inputs, labels in DataLoader(data, recipe.batch_size, shuffle=True):
                optimizer.zero_grad()
                F.cross_entropy(network(inputs), labels).backward()
                optimizer.step()


def training_times(lab: Lab, source: str, batch_size: int, count: int) -> list[float]:
    spec = lab.subject.spec.model_dump() | {"model": {"source": source}, "trained": None}
    subject = template(spec | {"data": spec["data"] | {"train_limit": 3000}})
    alone, stacked = (
        Trainer(subject, TrainingConfig(epochs=1, batch_size=batch_size, together=together))
        for together in (1, count)
    )
    ways = [
        lambda: plain_loop(alone, count),
        lambda: alone.instances(Mutant(ORIGINAL), "judges", count),
        lambda: stacked.instances(Mutant(ORIGINAL), "judges", count),
    ]
    rounds = [[seconds(way) / count for way in ways] for _ in range(3)]
    return np.min(rounds, axis=0).tolist()


def false_kills(lab: Lab, trials: int) -> None:
    errors = measure_judges(lab.subject, lab.originals())["test"]
    random = np.random.default_rng(0)
    table = []
    for suite, rows in {"test": slice(None), "weak": lab.weak}.items():
        totals = errors[:, rows].sum(1)
        for judges in (5, 10, 20):
            draws = [random.permutation(totals)[: 2 * judges] for _ in range(trials)]
            rates = [
                np.mean([compare(draw[:judges], draw[judges:], killing).killed for draw in draws])
                for killing in (KillingConfig(), KillingConfig(test="wilcoxon"))
            ]
            table.append([suite, judges, *(f"{rate:.1%}" for rate in rates)])
    print_table(["Suite", "Judges a side", "GLM", "Wilcoxon"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a run of seconds")
    quick = parser.parse_args().quick
    lab = Lab("quick" if quick else "mnist")
    print(f"Milliseconds an instance and epoch, on the {device().type}:\n")
    table = []
    for network, batch_size in [("small_cnn", 32), ("small_cnn", 64), ("lenet5", 64)]:
        times = training_times(lab, f"builtin:{network}", batch_size, 2 if quick else INSTANCES)
        cells = [f"{1000 * each:.0f} ({times[0] / each:.1f}x)" for each in times]
        table.append([network, batch_size, *cells])
    print_table(["Network", "Batch", "Plain loop", "One at a time", "Stacked"], table)
    print("Kills of a fault-free retraining:\n")
    false_kills(lab, 100 if quick else TRIALS)


if __name__ == "__main__":
    main()
