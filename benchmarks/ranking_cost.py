"""What ranking costs: PRIMA's own work, the Python call, a large search, and whole runs."""

import argparse
import tempfile
import threading
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import torch
from numpy.lib.format import open_memmap

import mutamorph
from benchmarks.harness import bytes_under, cpu_seconds, print_table, run_workflow
from benchmarks.ranking import WITHOUT_PRIMA
from benchmarks.ranking_subjects import CACHE, CASES, DATA
from mutamorph.core.tasks.table import TASKS
from mutamorph.data.batches import read_batches
from mutamorph.models.model import Model
from mutamorph.stages.rank.measuring import Measurer
from mutamorph.stages.rank.neighbours import Neighbours, neighbour_features
from mutamorph.stages.rank.reference import spec_for
from mutamorph.stages.rank.settings import FeatureConfig


def own_work(count: int) -> None:
    """A model pass is the network and what feeds it: preprocessing, and the change of layout."""
    subject = CASES["cifar10"].subject
    data, network = subject.dataset("test").take(slice(count)), subject.model.network
    config = FeatureConfig.model_validate({"features": ["prima"], "prima": {"setting": "full"}})
    measurer = Measurer(subject, data, spec_for(subject, config, []))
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


def python_call(count: int, features: list[str]) -> list[str]:
    """With as many validation images, and the CPU time of the process that grows the trees."""
    subject = CASES["mnist"].subject
    test, validation = (subject.dataset(s).take(slice(count)) for s in ("test", "validation"))
    network, pair = subject.model.network, (validation.items, validation.labels)
    before = tree_seconds()
    mutamorph.rank(network, test.items, validation=pair, features=features)
    return [f"{count:,}", ", ".join(features), f"{tree_seconds() - before:.1f}"]


def tree_seconds() -> float:
    """Of this process and its children, live or ended."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children()))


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
    seconds = cpu_seconds(lambda: neighbour_features(TASKS["classification"], known, "x", *asked))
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
    calls = [(200, WITHOUT_PRIMA), (4000, WITHOUT_PRIMA), (200, FeatureConfig().features)]
    header = ["MNIST images", "features", "mutamorph.rank (s)"]
    print_table(header, [python_call(*call) for call in calls[: 1 if quick else None]])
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
