"""How well each method finds a model's mistakes, over repeated halvings of held-out data."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import print_table
from benchmarks.ranking_subjects import CACHE, CASES, Halves
from mutamorph.stages.rank.metrics import order_by, quality, random_quality, rauc
from mutamorph.stages.rank.ranking import baselines
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.stages.rank.settings import RankerConfig

CLEAN_IMAGES = ["mnist", "fashion", "cifar10", "cifar10_resnet"]
WITHOUT_PRIMA = ["uncertainty", "neighbours", "relations"]
PUBLISHED = ["random", "deepgini", "prima"]
METHODS = [*PUBLISHED, "neighbours", "default", "default without PRIMA", "default, untrained"]


def nearest_neighbours(learning: pd.DataFrame, ranked: pd.DataFrame) -> np.ndarray:
    """The baseline that gets the same labels: of many plain rules, the best on the learning half.

    In each space: the vote of the 5, 15 or 50 nearest labelled inputs against the prediction,
    alone or averaged with the model's confidence; the ratio of the distances to the predicted class
    and to another (the trust score); and the model's error on the 15 nearest.
    """

    def rules(table: pd.DataFrame) -> dict[str, np.ndarray]:
        own = table.get("uncertainty.support", pd.Series(0, table.index)).to_numpy(float)
        scores = {}
        for name in table.filter(regex=r"^neighbours\..*\.(support_\d+|distance_ratio|error)$"):
            values = table[name].to_numpy(float) * (-1 if "support" in name else 1)
            scores[name] = values - 1e-3 * own  # The confidence breaks ties.
            if "support" in name:
                scores[f"{name} and confidence"] = values - own
        return scores

    gains = learning["error"].to_numpy()
    areas = {name: rauc(gains[order_by(each)]) for name, each in rules(learning).items()}
    return rules(ranked)[max(areas, key=areas.get)]


def scored(name: str, halves: Halves, seed: int) -> list[dict]:
    learning, ranked = halves
    gains, task = ranked["error"].to_numpy(), CASES[name].subject.task
    ranked = ranked.drop(columns="error")

    def default(examples: pd.DataFrame, groups: list[str]) -> np.ndarray:
        return Scorer.fit(examples, task, groups, RankerConfig(), seed).score(ranked)

    scores = baselines(learning, ranked, task, not learning.filter(like="prima.").empty, seed) | {
        "neighbours": nearest_neighbours(learning, ranked),
        "default": default(learning, [*WITHOUT_PRIMA, "prima"]),
        "default without PRIMA": default(learning, WITHOUT_PRIMA),
        "default, untrained": default(learning.assign(error=np.nan), WITHOUT_PRIMA),
    }
    results = {method: quality(own, gains, task) for method, own in scores.items()}
    results["random"] = random_quality(gains, task)
    both = pd.concat(halves)["error"]
    model = f"{1 - both.mean():.1%}" if task.has_classes else f"MAE {both.mean():.3f}"
    facts = {"subject": name, "split": seed, "model": model, "ranked": len(gains)}
    return [{**facts, "method": method, **values} for method, values in results.items()]


def compared(results: pd.DataFrame, measure: str) -> dict[str, str | float]:
    """The default against the best baseline of this subject and measure, split by split."""
    values = results.pivot(index="split", columns="method", values=measure)
    published = values.filter(PUBLISHED).mean().max()
    rival = values[values.filter([*PUBLISHED, "neighbours"]).mean().idxmax()]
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
        "closed (published)": (values["default"].mean() - published) / max(1 - published, 1e-9),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"from {', '.join(CASES)}; default: all")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument(
        "--development", action="store_true", help="the pools for choosing settings"
    )
    parser.add_argument("--quick", action="store_true", help="300 inputs of TREC and KDD, 2 splits")
    parser.add_argument("--without-prima", action="store_true", help="21 passes an input")
    options = parser.parse_args()
    for case in CASES.values() if options.without_prima else ():
        case.features = WITHOUT_PRIMA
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
        shares = {name: table[name].map("{:.0%}".format) for name in table.filter(like="closed")}
        shown = table.drop(columns="gain").assign(**shares)
        print_table(list(shown), shown.to_numpy().tolist())
        if len(clean := table[table["subject"].isin(CLEAN_IMAGES)]):
            gain, closed, published = clean[["gain", *shares]].mean()
            print(
                f"Unshifted images: mean gain {gain:+.3f}, {closed:.0%} of the distance to 1 "
                f"({published:.0%} from the published methods)\n"
            )


if __name__ == "__main__":
    main()
