"""What ranking costs: PRIMA's own work, reused activations, a large search, and whole runs."""

import argparse
import tempfile
import threading
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from numpy.lib.format import open_memmap

from benchmarks.harness import bytes_under, cpu_seconds, print_table, run_workflow
from benchmarks.ranking_subjects import CACHE, CASES, DATA
from mutamorph.data.batches import read_batches
from mutamorph.models.model import Model
from mutamorph.stages.rank.basis import plan_for
from mutamorph.stages.rank.measuring import Measurer, layers_of
from mutamorph.stages.rank.model_rules import draw_mutants, mutant_scores, mutated
from mutamorph.stages.rank.neighbours import Neighbours, neighbour_features
from mutamorph.stages.rank.settings import FeatureConfig


def own_work(count: int) -> None:
    """A model pass is the network and what feeds it: preprocessing, and the change of layout."""
    subject = CASES["cifar10"].subject
    data, network = subject.dataset("test").take(slice(count)), subject.model.network
    config = FeatureConfig.model_validate({"features": ["prima"], "prima": {"setting": "full"}})
    measurer = Measurer(subject, data, plan_for(subject, config, []))
    spent = {"passes": 0.0, "network": 0.0}

    def timed(owner: object, method: str, account: str) -> Any:
        original = getattr(owner, method)

        def call(*arguments: Any) -> Any:
            start = time.process_time()
            result = original(*arguments)
            spent[account] += time.process_time() - start
            return result

        return patch.object(owner, method, call)

    with (
        timed(Model, "prepare", "passes"),
        timed(Model, "outputs", "passes"),
        timed(network, "forward", "network"),
    ):
        total = cpu_seconds(lambda: measurer.measure(read_batches(data)))
    parts = (total - spent["passes"], spent["passes"] - spent["network"], spent["network"])
    print_table(
        ["32x32x3 inputs", "passes each", "own work (ms)", "feeding (ms)", "network (ms)"],
        [[count, measurer.passes // count, *(f"{1000 * part / count:.1f}" for part in parts)]],
    )


@torch.no_grad()
def reuse(name: str, count: int, per_rule: int) -> list[str]:
    model, data = CASES[name].subject.model, CASES[name].subject.inputs("test")
    layers, prepared = layers_of(model, data), model.prepare(torch.tensor(data.items[:count]))

    def whole_passes() -> None:
        for place, rule, seed in draw_mutants(len(layers) - 1, per_rule, 0):
            with mutated(layers[place], rule, seed):
                model.scores(prepared)

    plain = cpu_seconds(whole_passes)
    reused = cpu_seconds(
        lambda: mutant_scores(model.network, layers, lambda: model.scores(prepared), per_rule, 0)
    )
    return [name, f"{plain:.2f}", f"{reused:.2f}", f"{plain / reused:.1f}x"]


def heap_mb() -> float:
    """Resident memory that no file backs, and that the system therefore cannot take back."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024


def search(count: int, folder: Path, dimensions: int = 256, queries: int = 250) -> list[str]:
    rng = np.random.default_rng(0)
    vectors = open_memmap(folder / "vectors.npy", "w+", np.float16, (count, dimensions))
    for start in range(0, count, 10_000):
        vectors[start : start + 10_000] = rng.random((10_000, dimensions), np.float32) - 0.5
    labels, errors = rng.integers(10, size=count), np.zeros(count, np.float32)
    known = Neighbours({"x": vectors}, np.arange(count), labels, errors)
    asked = torch.tensor(vectors[:queries]), torch.arange(queries), torch.rand(queries, 10)
    done, sizes = threading.Event(), [heap_mb()]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(heap_mb())

    threading.Thread(target=watch).start()
    seconds = cpu_seconds(lambda: neighbour_features("classification", known, "x", *asked))
    done.set()
    return [f"{count:,}", f"{1000 * seconds / queries:.1f}", f"{max(sizes) - sizes[0]:.0f}"]


def whole_run(name: str, subject: dict, inputs: int, folder: Path) -> list[str]:
    config = {"subjects": {name: subject}, "validity": {"method": "none"}}
    cost = run_workflow(folder, config, f"results/{name}/ranking.parquet", "--cores", "1")
    stored = bytes_under(folder / "results" / name / "work" / "rank") / inputs
    each = f"{1000 * cost.cpu / inputs:.0f}"
    return [name, f"{inputs:,}", f"{cost.cpu:.0f}", each, f"{cost.peak_mb:.0f}", f"{stored:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, and no workflow runs")
    quick = parser.parse_args().quick
    CACHE.mkdir(parents=True, exist_ok=True)
    own_work(50 if quick else 250)
    models = [("cifar10", 85, 100)] + ([] if quick else [("cifar10_resnet", 21, 25)])
    header = ["model mutants of", "whole passes (s)", "reusing activations (s)", "ratio"]
    print_table(header, [reuse(*model) for model in models])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [search(count, folder) for count in ([20_000] if quick else [50_000, 10**6])]
        print_table(["labelled inputs", "ms a query", "added heap (MB)"], rows)
        if quick:
            return
        photos = {
            "data": {"format": "folder", "test": str(DATA / "imagenet-sample/images"), "limit": 60},
            "model": {"source": "timm:resnet18.a1_in1k"},
        }
        header = ["defaults on", "inputs", "CPU (s)", "ms an input", "peak (MB)", "bytes an input"]
        print_table(header, [whole_run("photos", photos, 75, folder / "photos")])


if __name__ == "__main__":
    main()
