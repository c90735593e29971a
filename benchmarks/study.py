"""The recommended suite on real verdicts, and the analyses' time and memory at full size."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import print_table
from mutamorph.core.dataset import Dataset, positions
from mutamorph.relations.grids import Measurements
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.shards import load_measurements, write_manifest, write_measurements
from mutamorph.stages.failures.judge import judge
from mutamorph.stages.failures.result import load
from mutamorph.stages.study.analysis import analyse
from mutamorph.stages.study.complementarity import correlate
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.result import save_tables
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.stages.study.suite import recommend
from mutamorph.tables import ResultTable

RELATIONS = RelationsConfig(strength=5).for_modality("image")
# Classes, and the share of pairs that fail: MNIST's in the study, and COCO's with nearly every
# failure a type of its own.
SYNTHETIC = {"2% fail, 90 types": (10, 0.02), "50% fail, most types distinct": (20_000, 0.5)}


def suite_rows(name: str, sources: int, folder: Path) -> list[list[str]]:
    from benchmarks.study_budget import digit_subject, validity_for
    from mutamorph.api.scan import measured_by
    from mutamorph.relations.followups import Followups

    subject = digit_subject(name, sources, folder)
    data, validity = subject.inputs("test"), validity_for(subject)
    measured = measured_by(subject, Followups(data, RELATIONS, 0), validity, keep=True)
    evidence = Evidence.of(judge(data, measured, RELATIONS, validity.threshold), measured.blocks)
    shares = ["chosen_on", "held_out_types", "random_types", "held_out_sources", "random_sources"]
    suites = [recommend(evidence, SuiteConfig(), seed) for seed in range(10)]
    rows = []
    for label, size in {"first relation": 1, "first three": 3, "whole suite": None}.items():
        last = pd.concat([suite[:size].tail(1) for suite in suites])
        wins = (last["held_out_types"] > last["random_types"]).sum()
        means = [f"{100 * last[share].mean():.1f}" for share in shares]
        rows.append([label, f"{last['rank'].mean():.1f}", *means, f"{wins} of {len(last)}"])
    return rows


def stored(folder: Path) -> Measurements:
    return load_measurements(
        {key: [folder / key] for key in ("manifests", "predictions", "scores")}
    )


def write_synthetic(folder: Path, sources: int, classes: int, share: float) -> int:
    """Returns the number of failures."""
    random, nodes = np.random.default_rng(0), RELATIONS.count + 1
    blocks = np.array_split(np.arange(sources), -(-sources // 250))

    def predictions(count: int) -> dict[str, np.ndarray]:
        grid = random.integers(classes, size=(count, nodes))
        return {
            "prediction": np.where(random.random(grid.shape) < share, grid, grid[:, :1]).ravel()
        }

    manifest = ((block, np.tile(np.arange(nodes), (len(block), 1))) for block in blocks)
    write_manifest(folder / "manifests", manifest, nodes)
    notes = {"task": "classification", "classes": list(map(str, range(classes)))}
    write_measurements(folder / "predictions", (predictions(len(b)) for b in blocks), notes)
    scores = ({"score": random.random(len(block) * nodes, np.float32)} for block in blocks)
    write_measurements(folder / "scores", scores, {})
    data = Dataset(positions(sources), np.zeros(sources))
    found = judge(data, stored(folder), RELATIONS, 0.98, spill=folder / "failures.parquet")
    found.save(folder)
    columns = ["source", "relation", *(f"pc{axis + 1}" for axis in range(8))]
    features = pa.table({column: random.random(8 * sources, np.float32) for column in columns})
    ResultTable(features).save(folder / "features")
    return found.relations.frame["failures"].sum()


def cost(job: str, folder: Path) -> list[str]:
    start, found, blocks = time.process_time(), load(folder), stored(folder).blocks
    if job == "analyse":
        tables = analyse(found, blocks, SuiteConfig(), 0, spill=folder / "shortest.parquet").tables
    else:
        tables = correlate(Evidence.of(found, blocks), ResultTable.load(folder / "features"))
    save_tables(tables, folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [f"{time.process_time() - start:.1f}", f"{peak:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--parts", nargs="+", default=["scale", "suite"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        if "scale" in options.parts:
            # A process for each job, so that the peak of memory is its own.
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                for name, case in SYNTHETIC.items():
                    sources = 50 if options.quick else 10_000
                    failures = pool.apply(write_synthetic, (folder, sources, *case))
                    rows += [
                        [name, f"{failures:,}", job, *pool.apply(cost, (job, folder))]
                        for job in ("analyse", "correlate")
                    ]
            print_table(["Verdicts", "Failures", "Rule", "CPU s", "Peak MB"], rows)
        if "suite" in options.parts:
            headings = ["Suite", "Size", "Types, chosen on %", "Types, held out %"]
            headings += ["Random suite %", "Failing sources, held out %", "Random suite %"]
            headings += ["Halvings won on types"]
            print_table(headings, suite_rows("mnist", 30 if options.quick else 1000, folder))


if __name__ == "__main__":
    main()
