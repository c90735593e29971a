"""How well each method finds a model's mistakes, over repeated halvings of held-out data."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import print_table
from benchmarks.ranking_subjects import CACHE, CASES, Halves
from mutamorph.stages.rank.metrics import quality, random_quality
from mutamorph.stages.rank.ranker import Ranker
from mutamorph.stages.rank.ranking import baselines
from mutamorph.stages.rank.settings import RankerConfig

CLEAN_IMAGES = ["mnist", "fashion", "usps", "cifar10", "cifar10_resnet"]
WITHOUT_PRIMA = ["uncertainty", "neighbours", "relations"]
METHODS = ["random", "deepgini", "prima", "default", "default without PRIMA", "default, untrained"]


def scored(name: str, halves: Halves, seed: int) -> list[dict]:
    learning, ranked = halves
    gains, kind = ranked["error"].to_numpy(), CASES[name].subject.task.name
    ranked = ranked.drop(columns="error")

    def default(examples: pd.DataFrame, groups: list[str]) -> np.ndarray:
        return Ranker.fit(examples, kind, groups, RankerConfig(), seed).score(ranked)

    scores = baselines(learning, ranked, {"task": kind, "prima": True}, seed) | {
        "default": default(learning, [*WITHOUT_PRIMA, "prima"]),
        "default without PRIMA": default(learning, WITHOUT_PRIMA),
        "default, untrained": default(learning.assign(error=np.nan), WITHOUT_PRIMA),
    }
    regression = kind == "regression"
    results = {method: quality(own, gains, regression=regression) for method, own in scores.items()}
    results["random"] = random_quality(gains, regression=regression)
    both = pd.concat(halves)["error"]
    model = f"MAE {both.mean():.3f}" if regression else f"{1 - both.mean():.1%}"
    facts = {"subject": name, "split": seed, "model": model, "ranked": len(gains)}
    return [{**facts, "method": method, **values} for method, values in results.items()]


def compared(results: pd.DataFrame, measure: str) -> dict[str, str | float]:
    """The default against the better baseline of this subject and measure, split by split."""
    values = results.pivot(index="split", columns="method", values=measure)
    rival = values[values.filter(["random", "deepgini", "prima"]).mean().idxmax()]
    gains = values["default"] - rival
    reach = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
    return {
        "model": results["model"].iloc[0],
        "ranked": results["ranked"].iloc[0],
        **{
            method: f"{values[method].mean():.3f} ± {values[method].std():.3f}"
            if method in values
            else "-"
            for method in METHODS
        },
        "gain (95% interval)": f"{gains.mean():+.3f} ± {reach:.3f}",
        "gain": gains.mean(),
        "closed": gains.mean() / max(1 - rival.mean(), 1e-9),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"from {', '.join(CASES)}; default: all")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument(
        "--development", action="store_true", help="the pools for choosing settings"
    )
    parser.add_argument("--quick", action="store_true", help="300 inputs of TREC and KDD, 2 splits")
    options = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    pool = "validation" if options.development else "test"
    most, splits = (300, 2) if options.quick else (None, options.splits)
    names = options.subjects or (["trec", "kdd"] if options.quick else CASES)
    results = pd.DataFrame(
        row
        for name in names
        if pool in CASES[name].spec["data"]
        for seed, halves in enumerate(CASES[name].halves(name, pool, most, splits))
        for row in scored(name, halves, seed)
    )
    for measure in ("rauc_all", "rauc_100"):
        subjects = results.groupby("subject", sort=False)
        table = pd.DataFrame({"subject": name, **compared(own, measure)} for name, own in subjects)
        print(f"{measure}: mean ± standard deviation over {splits} splits\n")
        shown = table.drop(columns="gain").assign(closed=table["closed"].map("{:.0%}".format))
        print_table(list(shown), shown.to_numpy().tolist())
        if len(clean := table[table["subject"].isin(CLEAN_IMAGES)]):
            gain, closed = clean[["gain", "closed"]].mean()
            print(f"Clean images: mean gain {gain:+.3f}, {closed:.0%} of the distance to 1\n")


if __name__ == "__main__":
    main()
