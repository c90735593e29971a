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
from mutamorph.relations.criteria import Criteria, Shard
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.shards import write_manifest, write_measurements
from mutamorph.stages.failures.judge import write_tables
from mutamorph.stages.study.analysis import analyse
from mutamorph.stages.study.complementarity import write_complementarity
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.stages.study.suite import recommend
from mutamorph.tables import read_table, write_table

RELATIONS = RelationsConfig(strength=5).for_modality("image")
# Classes, and the share of pairs that fail: MNIST's in the study, and COCO's with nearly every
# failure a type of its own.
SYNTHETIC = {"2% fail, 90 types": (10, 0.02), "50% fail, most types distinct": (20_000, 0.5)}


def suite_rows(name: str, sources: int, folder: Path) -> list[list[str]]:
    from mutamorph.stages.failures.generate import generate
    from mutamorph.stages.failures.measure import measure
    from mutamorph.stages.failures.predict import predict

    from benchmarks.study_budget import digit_subject, judging_for
    from mutamorph.relations.followups import Followups

    subject = digit_subject(name, sources, folder)
    followups, judging = Followups(subject.inputs("test"), RELATIONS, 0), judging_for(subject)
    shard = Shard(*(folder / f"{part}.parquet" for part in Shard._fields))
    generate(followups, np.arange(sources), shard.manifest)
    measure(followups, judging.validator.run, shard.manifest, shard.scores, "score")
    predict(followups, subject.model, subject.classes, shard.manifest, shard.predictions)
    write_tables(folder, subject.inputs("test"), [shard], RELATIONS, judging.threshold)
    evidence = Evidence.read(folder, [shard])
    shares = ["chosen_on", "held_out_types", "random_types", "held_out_sources", "random_sources"]
    suites = [recommend(evidence, SuiteConfig(), seed) for seed in range(10)]
    rows = []
    for label, size in {"first relation": 1, "first three": 3, "whole suite": None}.items():
        last = pd.concat([suite[:size].tail(1) for suite in suites])
        wins = (last["held_out_types"] > last["random_types"]).sum()
        means = [f"{100 * last[share].mean():.1f}" for share in shares]
        rows.append([label, f"{last['rank'].mean():.1f}", *means, f"{wins} of {len(last)}"])
    return rows


def write_synthetic(folder: Path, sources: int, classes: int, share: float) -> Shard:
    random, nodes = np.random.default_rng(0), RELATIONS.count + 1
    shard = Shard(*(folder / f"{part}.parquet" for part in Shard._fields))
    blocks = np.array_split(np.arange(sources), -(-sources // 250))

    def predictions(count: int) -> np.ndarray:
        grid = random.integers(classes, size=(count, nodes))
        return np.where(random.random(grid.shape) < share, grid, grid[:, :1]).ravel()

    manifest = ((block, np.tile(np.arange(nodes), (len(block), 1))) for block in blocks)
    write_manifest(shard.manifest, manifest, nodes)
    notes = {"task": "classification", "classes": list(map(str, range(classes))), "passes": 0}
    write_measurements(
        shard.predictions, "prediction", (predictions(len(b)) for b in blocks), notes
    )
    scores = (random.random(len(block) * nodes, np.float32) for block in blocks)
    write_measurements(shard.scores, "score", scores, {})
    _write_judged(folder, shard, notes | {"relations": RELATIONS.model_dump(), "threshold": 0.98})
    columns = ["source", "relation", *(f"pc{axis + 1}" for axis in range(8))]
    features = pa.table({column: random.random(8 * sources, np.float32) for column in columns})
    write_table(folder / "study" / "features.parquet", features)
    return shard


def _write_judged(folder: Path, shard: Shard, notes: dict) -> None:
    """Only what the analyses read of the `judge` rule's tables."""
    criteria = Criteria.from_notes(notes)
    counts = [(o.valid.sum(0), o.failed.sum(0), len(o.sources)) for o in criteria.outcomes([shard])]
    valid, failures, pairs = map(sum, zip(*counts, strict=True))
    table = pd.DataFrame({"relation": criteria.tree.names, "strength": criteria.tree.depths})
    table = table.assign(pairs=pairs, valid=valid, failures=failures, fault_types=failures)
    write_table(folder / "relations.parquet", table.assign(failure_rate=failures / pairs)[1:])
    write_table(folder / "sources.parquet", pd.DataFrame({"source": range(pairs)}), notes)


def cost(job: str, folder: Path, shard: Shard) -> list[str]:
    start = time.process_time()
    if job == "analyse":
        analyse(folder, [shard], SuiteConfig(), 0, None)
    else:
        write_complementarity(folder, [shard])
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
                    shard = pool.apply(write_synthetic, (folder, sources, *case))
                    failures = read_table(folder / "relations.parquet")["failures"].sum()
                    rows += [
                        [name, f"{failures:,}", job, *pool.apply(cost, (job, folder, shard))]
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
