"""Compares the generators of test inputs on the same models and seed pool.

`python -m benchmarks.evolve mnist` uses the models of `benchmarks.mutation_lab`. Each search's
inputs and cost are kept beside them; `--fresh METHOD` searches again.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.harness import print_table
from benchmarks.mutation_lab import SIZES, Lab
from mutamorph.config.evolve import EvolveConfig
from mutamorph.config.ranking import RankingConfig
from mutamorph.evolve.archives import read_inputs
from mutamorph.evolve.found import Seeds, join
from mutamorph.evolve.judging import errors_of
from mutamorph.evolve.pool import Pool, choose_pool, load_validity, read_seeds
from mutamorph.evolve.searches import Searches
from mutamorph.evolve.searching import search_targets
from mutamorph.evolve.summaries import MEAN, comparisons, summarise
from mutamorph.evolve.verdicts import Tribunal
from mutamorph.mutation.mutants import CONTROL, ORIGINAL, Mutant
from mutamorph.mutation.statistics import compare
from mutamorph.prioritize.scoring import build_ranker, score_inputs
from mutamorph.subjects.images import to_pillow
from mutamorph.validity.fitting import fit_validator

METHODS = ("deepjanus", "dlfuzz", "deepmetis", "seeds", "guided")
CONTROL_TRIALS = 400


class Experiment:
    def __init__(self, lab: Lab, config: EvolveConfig, *, exact: bool) -> None:
        self.lab, self.config, self.split = lab, config, config.pool or "train"
        self.folder = lab.folder / "evolve" / self.split
        self.targets = [name for name in lab.targets().values() if name]
        suites = [lab.analysis.kills(suite) for suite in ("train", "weak")]
        tried = [name for search in lab.plan.searches.values() for name in search.tried(suites)]
        self.tribunal, self.exact = Tribunal(lab.analysis, lab.plan, self.targets, tried), exact
        self.inputs = cache(self._inputs)

    @cached_property
    def searches(self) -> Searches:
        subject, guides, home = self.lab.subject, self.lab.guides(ORIGINAL), self.folder.parent
        files = [home / "validator.safetensors", home / "calibration.parquet"]
        if not files[1].exists():
            fit_validator(subject.inputs("train"), "auto", 1, 0, *files)
        is_valid, pool = load_validity(files, self.config.false_alarm), self.folder / "pool.parquet"
        if not pool.exists():
            if not (home / "ranker" / "ranker.json").exists():
                build_ranker(subject, RankingConfig(), home / "ranker")
            choose_pool(
                subject,
                guides,
                lambda data, rows: score_inputs(subject, data, home / "ranker", rows),
                is_valid,
                split=self.split,
                size=self.config.pool_size,
                shortlist=self.config.guided.shortlist,
                tolerance=None,
            ).write(pool)
        searches = Searches(subject, Pool.read(pool), guides, is_valid, self.config)
        # Loads the compiled rasteriser and torch's kernels before anything is timed.
        searches.run("guided", CONTROL, self.lab.guides(CONTROL), 0)
        return searches

    def search(self, method: str, run: int, fresh: bool) -> None:
        table = self._table(method, run)
        if fresh or not table.exists():
            names, folder = [*self.targets, CONTROL], table.with_suffix("")
            search_targets(
                self.searches, method, run, names, self.lab.guides, table=table, folder=folder
            )

    def measure(self, method: str, run: int) -> list[dict]:
        lab, rows = self.lab, []
        table, _, notes = read_inputs(self._table(method, run))
        valid = table.to_pandas().groupby("target").valid.mean()
        for name in self.targets:
            own = self.inputs(method, run, name)
            rows.append(
                {
                    "suite": method,
                    "run": run,
                    "mutant": name,
                    "inputs_added": len(own),
                    "k": self.k(name, own),
                    "weak_k": self.k(name, own[:0]),
                    "killed": self.killer(own)(name),
                    "left_out": self.kills_left_out(method, run, name),
                    "original_right": _right(errors_of(lab.originals(), own)),
                    "mutant_right": _right(errors_of(lab.judges(name), own)),
                    "valid": valid.get(name, np.nan),
                    **notes["costs"][name],
                }
            )
        return rows

    def kills_left_out(self, method: str, run: int, name: str) -> bool:
        """With the inputs made for other operators. DeepJanus has one set for all."""
        operator = Mutant.parse(name).operator
        others = [other for other in self.targets if Mutant.parse(other).operator != operator]
        parts = [self.inputs(method, run, other) for other in others]
        return bool(parts) and self.killer(parts[0] if method == "deepjanus" else join(parts))(name)

    def left_out_share(self, method: str, runs: int) -> float:
        """Over every harmful mutant that the weak set misses, the mildest too."""
        steps = product(range(1, runs + 1), self.tribunal.missed())
        return float(np.mean([self.kills_left_out(method, *step) for step in steps]))

    def killer(self, added: Seeds) -> Callable[[str], bool]:
        """Whether the weak set with these inputs kills a configuration."""
        lab = self.lab
        original = lab.analysis.original_totals["weak"] + errors_of(
            lab.judges(ORIGINAL), added
        ).sum(1)

        def killed(name: str) -> bool:
            mutant = lab.analysis.judged(name).totals["weak"] + errors_of(
                lab.judges(name), added
            ).sum(1)
            return compare(original, mutant, lab.config.killing).killed

        return killed

    def k(self, target: str, added: Seeds) -> float:
        """As the workflow scores it, or with `exact` by a bisection that trains what it needs."""
        analysis, killed = self.lab.analysis, self.killer(added)
        search = self.lab.plan.searches[Mutant.parse(target).operator]
        if not (self.exact and (span := search.span)):
            return self.tribunal.k(target, killed)
        by_training, is_full = span.bisect(analysis.kills("train")), False

        def killed_or_settled(name: str) -> bool:
            nonlocal is_full
            verdict = is_full or killed(name)
            is_full = verdict and span.score(span.value(name), by_training) == 1
            return verdict

        return span.score(span.bisect(killed_or_settled), by_training)

    def control_kills(self, method: str, runs: int) -> float:
        """The share of trials that kill, with both sides' judges redrawn from the fault-free."""
        judges, rng = self.lab.config.judges, np.random.default_rng(0)
        found = [self.inputs(method, run, CONTROL) for run in range(1, runs + 1)]
        totals = [self._weak_totals + errors_of(self.lab.originals(), own).sum(1) for own in found]
        drawn = (rng.permutation(totals[trial % runs]) for trial in range(CONTROL_TRIALS))
        killing = self.lab.config.killing
        return float(np.mean([compare(d[:judges], d[-judges:], killing).killed for d in drawn]))

    def sheet(self, method: str, path: Path) -> None:
        """Two rows a target: the first run's seeds, and below them the new inputs."""
        tiles = []
        for name in self.targets:
            own = self.inputs(method, 1, name)[:20]
            seeds = read_seeds(self.searches.data, own.rows, self.searches.pool.shape)
            tiles += [seeds.images.numpy(), own.images.numpy()]
        rows = [np.pad(row, [(0, 20 - len(row)), (0, 0), (0, 0), (0, 0)]) for row in tiles]
        picture = to_pillow(np.concatenate([np.concatenate(row, 2) for row in rows], 1))
        picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.NEAREST).save(path)

    @cached_property
    def _weak_totals(self) -> np.ndarray:
        test = self.lab.subject.dataset("test")
        weak = read_seeds(test, self.lab.weak, self.searches.pool.shape)
        return errors_of(self.lab.originals(), weak).sum(1)

    def _table(self, method: str, run: int) -> Path:
        return self.folder / method / f"{run}.parquet"

    def _inputs(self, method: str, run: int, name: str) -> Seeds:
        table, inputs, _ = read_inputs(self._table(method, run))
        return inputs[np.array(table["target"], object) == name]


def _right(errors: np.ndarray) -> float:
    return 1 - errors.mean() if errors.size else np.nan


def _print(table: pd.DataFrame) -> None:
    print_table(list(table), list(table.itertuples(index=False)))


def report(experiment: Experiment, runs: pd.DataFrame) -> None:
    summary = summarise(runs)
    cells = [f"{row.inputs_added:.0f} / {100 * row.k:.0f}" for row in summary.itertuples()]
    table = summary.assign(cell=cells).groupby(["mutant", "suite"], sort=False).cell.first()
    table = table.unstack().reindex(index=summary.mutant.unique(), columns=runs.suite.unique())
    table.insert(0, "Weak K", (100 * summary.groupby("mutant").weak_k.first()).map("{:.0f}".format))
    print("Inputs added / K in percent.\n")
    _print(table.reset_index(names="Target"))
    means = runs.drop(columns="mutant").groupby("suite", sort=False).mean()
    shares = {
        "Mean K": means.k,
        "Target killed": means.killed,
        "Left out: targets": means.left_out,
        "Left out: all": [experiment.left_out_share(m, runs.run.max()) for m in means.index],
        "Control killed": [experiment.control_kills(m, runs.run.max()) for m in means.index],
        "Originals right": means.original_right,
        "Mutants right": means.mutant_right,
        "Valid": means.valid,
    }
    overall = pd.DataFrame(shares).map("{:.1%}".format)
    overall["Passes"] = means.passes.map("{:,.0f}".format)
    overall["CPU s"] = means.seconds.map("{:.3f}".format)
    _print(overall.reset_index(names="Method"))
    compared = comparisons(runs).query(
        "mutant == @MEAN and suite == 'guided'", local_dict={"MEAN": MEAN}
    )
    _print(compared.drop(columns="mutant").round(4))
    left_out = runs[runs.suite == "guided"].groupby("mutant").left_out.mean()
    print(f"guided misses in leave-one-out: {', '.join(left_out.index[left_out < 1]) or 'none'}.")
    if {"deepmetis", "guided"} <= set(means.index):
        ratio = means.seconds["deepmetis"] / means.seconds["guided"]
        print(f"guided takes 1/{ratio:.1f} of the CPU time of deepmetis.")
    pool = experiment.searches.pool
    print(
        f"Ranking the seeds, once for all targets and runs: {pool.cost['passes']:,} passes and "
        f"{pool.cost['seconds']:.2f} CPU-seconds. Genome: {experiment.searches.genome}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=SIZES, default="mnist")
    parser.add_argument("--quick", action="store_true", help="tiny data, one short run")
    parser.add_argument("--seed", type=int, default=0, help="another one trains new models")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--fresh", nargs="+", choices=METHODS, default=[])
    parser.add_argument("--pool", choices=["train", "validation"], default="train")
    parser.add_argument(
        "--exact", action="store_true", help="train what a bisection for K asks for"
    )
    parser.add_argument("--caution", type=float, help="for a fresh `guided` or `seeds`")
    parser.add_argument("--sheet", type=Path, help="a PNG of the last method's inputs")
    options = parser.parse_args()
    lab, runs = (
        (Lab("quick"), 1) if options.quick else (Lab(options.name, options.seed), options.runs)
    )
    generations = 10 if options.quick else 1000
    guided = {} if options.caution is None else {"caution": options.caution}
    config = EvolveConfig(pool=options.pool, guided=guided, deepmetis={"generations": generations})
    experiment = Experiment(lab, config, exact=options.exact)
    without = [operator for operator, name in lab.targets().items() if name is None]
    print(f"Operators without a target: {', '.join(without) or 'none'}.\n")
    print(f"The weak set misses {len(experiment.tribunal.missed())} harmful mutants.\n")
    plan = [(method, run) for run in range(1, runs + 1) for method in options.methods]
    for method, run in plan:
        experiment.search(method, run, method in options.fresh)
    report(experiment, pd.DataFrame([row for step in plan for row in experiment.measure(*step)]))
    if options.sheet:
        experiment.sheet(options.methods[-1], options.sheet)
    print(f"In all, {time.process_time():.0f} CPU-seconds.")


if __name__ == "__main__":
    main()
