"""Compares the generators of test inputs on the same models and seed pool.

`python -m benchmarks.evolve mnist` uses the models of `benchmarks.mutation_lab`. Each search's
inputs and cost are kept beside them; `--fresh METHOD` searches again.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from scipy.stats import ttest_rel

from benchmarks.evolve_experiment import Experiment
from benchmarks.harness import print_table
from benchmarks.mutation_lab import SIZES, Lab
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.evolve.summaries import MEAN, comparisons
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.settings import MutationConfig

METHODS = ("deepjanus", "dlfuzz", "deepmetis", "seeds", "guided")
GUIDES = MutationConfig().guides
SHARES = {
    "k": "Mean K",
    "killed": "Target killed",
    "left_out_paper": "Left out: as the paper",
    "left_out": "targets",
    "left_out_all": "all",
    "control": "Control killed",
    "original_right": "Originals right",
    "mutant_right": "Mutants right",
    "valid": "Valid",
}


def measured(
    experiment: Experiment, methods: list[str], runs: int, fresh: list[str]
) -> pd.DataFrame:
    """The methods take turns, so that a machine's changing load falls on all alike."""
    lab = experiment.lab
    without = [operator for operator, name in lab.targets().items() if name is None]
    accuracy = 1 - lab.analysis.original_totals["test"].mean() / lab.analysis.sizes["test"]
    print(
        f"Seed {lab.seed}: the original scores {accuracy:.1%}. "
        f"Targets: {', '.join(experiment.targets)}. Without one: {', '.join(without) or 'none'}. "
        f"The weak set misses {len(experiment.missed)} harmful mutants, "
        f"and the paper would leave out {len(experiment.left_out)}. "
        f"The genome of deepmetis: {experiment.new_search('deepmetis', 0).genome}.\n"
    )
    experiment.warm_up()
    plan = [(method, run) for run in range(1, runs + 1) for method in methods]
    for method, run in plan:
        experiment.search(method, run, method in fresh)
    rows = pd.concat([experiment.measure(*step) for step in plan])
    return rows.assign(
        control=rows.suite.map({m: experiment.control_kills(m, runs) for m in methods})
    )


def print_operators(runs: pd.DataFrame) -> None:
    runs = runs.assign(operator=[Mutant.parse(name).operator for name in runs.mutant])
    means = runs.groupby(["operator", "suite"], sort=False)[["inputs_added", "k"]].mean()
    cells = means.apply(lambda row: f"{row.inputs_added:.0f} / {100 * row.k:.0f}", axis=1)
    table = cells.unstack().reindex(index=runs.operator.unique(), columns=runs.suite.unique())
    table.insert(0, "Weak K", (100 * runs.groupby("operator").weak_k.mean()).map("{:.0f}".format))
    guided = runs[runs.suite == "guided"].groupby("operator")
    table["guided: left out"] = guided.left_out.mean().map("{:.0%}".format)
    table["originals right"] = guided.original_right.mean().map("{:.0%}".format)
    print("Inputs added / K in percent.\n")
    _print(table.reset_index(names="Operator"))


def print_means(runs: pd.DataFrame) -> None:
    """Each seed's models count alike, however many targets they have."""
    by_seed = runs.drop(columns="mutant").groupby(["seed", "suite"], sort=False).mean()
    overall = by_seed.groupby("suite", sort=False).mean()
    for means in (by_seed, overall) if runs.seed.nunique() > 1 else (overall,):
        table = means[list(SHARES)].map("{:.1%}".format).rename(columns=SHARES)
        table.insert(0, "Inputs", means.inputs_added.map("{:.0f}".format))
        table["Passes"] = means.passes.map("{:,.0f}".format)
        table["CPU s"] = means.seconds.map("{:.3f}".format)
        _print(table.reset_index())
    if {"deepmetis", "guided"} <= set(overall.index):
        ratio = overall.seconds["deepmetis"] / overall.seconds["guided"]
        print(f"guided takes 1/{ratio:.1f} of the CPU time of deepmetis.\n")


def print_comparisons(runs: pd.DataFrame) -> None:
    """Runs on the same judges share their luck, so several seeds are compared seed by seed."""
    if runs.seed.nunique() == 1:
        compared = comparisons(runs)
        own = compared[(compared.mutant == MEAN) & (compared.suite == "guided")]
        _print(own.drop(columns="mutant").round(4))
        return
    k = runs.pivot_table("k", "seed", "suite")
    for baseline in k.columns.drop("guided") if "guided" in k else []:
        test = ttest_rel(k.guided, k[baseline])
        low, high = test.confidence_interval()
        print(
            f"K of guided less that of {baseline}: {(k.guided - k[baseline]).mean():+.1%} "
            f"(95% interval {low:+.1%} to {high:+.1%}, paired p = {test.pvalue:.3f})."
        )


def _print(table: pd.DataFrame) -> None:
    print_table(list(table), list(table.itertuples(index=False)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=SIZES, default="mnist")
    parser.add_argument("--quick", action="store_true", help="tiny data, one short run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each trains its models")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--guides", type=int, default=GUIDES, help="fewer, for the searches only")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--fresh", nargs="+", choices=METHODS, default=[])
    parser.add_argument("--pool", choices=["train", "validation"], default="validation")
    parser.add_argument("--sheet", type=Path, help="a PNG of the last method's inputs")
    options = parser.parse_args()
    name, count, generations = (
        ("quick", 1, 10) if options.quick else (options.name, options.runs, 1000)
    )
    config, parts = EvolveConfig(pool=options.pool, deepmetis={"generations": generations}), []
    for seed in options.seeds:
        experiment = Experiment(Lab(name, seed, GUIDES), config, options.guides)
        parts.append(measured(experiment, options.methods, count, options.fresh))
    runs = pd.concat(parts, ignore_index=True)
    print_operators(runs)
    print_means(runs)
    print_comparisons(runs)
    if options.sheet:
        experiment.sheet(options.methods[-1], options.sheet)
    print(f"In all, {time.process_time():.0f} CPU-seconds.")


if __name__ == "__main__":
    main()
