"""Does ranking find a detector's and a segmenter's errors sooner than their scores' uncertainty?"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr
from scipy.stats import spearmanr

from benchmarks.harness import cache_folder, print_table
from benchmarks.spatial_subjects import DETECTOR, coco, segmenter
from mutamorph.core.spatial.answers import Boxes, Mask
from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import TASKS
from mutamorph.stages.rank.columns import CHANGE, MEAN_UNCERTAINTY
from mutamorph.stages.rank.features import measure_split
from mutamorph.stages.rank.metrics import order_by, random_quality, rauc
from mutamorph.stages.rank.reference import build_reference
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.stages.rank.settings import SPATIAL_GROUPS, FeatureConfig, RankerConfig
from mutamorph.subjects.configured import ConfiguredSubject

RESAMPLES, DRAWS = 2000, 40
FORMS = {"1 - score": lambda p: 1 - p, "entropy": lambda p: entr(p) + entr(1 - p)}


def other_means(answer: Boxes | Mask) -> Iterator[tuple[str, float]]:
    """Other ways to average the scores' uncertainty, in case the product's is a weak one."""
    if isinstance(answer, Boxes):
        cuts = (0.05, 0.2, 0.3, 0.5)
        weights = {f"boxes from {cut}": answer.scores >= cut for cut in cuts}
    else:
        pixels = np.bincount(answer.labels, answer.runs)[answer.present] * (answer.scores > 0)
        weights = {"classes": pixels > 0, "pixels": pixels}
    for form, doubt in FORMS.items():
        for over, own in weights.items():
            doubts = doubt(np.nan_to_num(answer.scores).clip(0, 1))
            yield f"other: {form} over {over}", np.average(doubts, weights=own) if own.any() else 1


def features(keys: dict[str, Any], split: str, limit: int | None) -> pd.DataFrame:
    path = cache_folder() / f"ranking-{keys['task']}-{split}-{limit or 'all'}.parquet"
    if not path.exists():
        subject = ConfiguredSubject(keys | {"seed": 0, "data": coco(split) | {"limit": limit}})
        table = measure_split(subject, "test", build_reference(subject, FeatureConfig(), [])).frame
        answers = subject.model.predict(subject.inputs("test"))
        path.parent.mkdir(parents=True, exist_ok=True)
        table.join(pd.DataFrame(dict(other_means(one)) for one in answers)).to_parquet(path)
    return pd.read_parquet(path)


def scores(taught: pd.DataFrame, ranked: pd.DataFrame, task: Task) -> np.ndarray:
    scorer = Scorer.fit(taught, task, SPATIAL_GROUPS, RankerConfig(), 0)
    return scorer.score(ranked.drop(columns="error"))


def area(own: np.ndarray, gains: np.ndarray) -> float:
    return rauc(gains[order_by(own)])


def lead(own: np.ndarray, rival: np.ndarray, gains: np.ndarray) -> str:
    """With its paired 95% interval over resampled photos."""
    samples = np.random.default_rng(0).integers(len(gains), size=(RESAMPLES, len(gains)))
    leads = [area(own[at], gains[at]) - area(rival[at], gains[at]) for at in samples]
    low, high = np.nanquantile(leads, [0.025, 0.975])
    return f"{area(own, gains) - area(rival, gains):+.4f} ({low:+.4f} to {high:+.4f})"


def compare(table: pd.DataFrame, task: Task) -> None:
    errors = table["error"].to_numpy()
    is_wrong, others = 1.0 * (errors > 0), table.filter(like="other: ")
    best = max(others, key=lambda name: area(others[name].to_numpy(), errors))
    methods = {
        "uncertainty": table[MEAN_UNCERTAINTY].to_numpy(),
        f"{best} (best in hindsight)": others[best].to_numpy(),
        "views alone": table[CHANGE].to_numpy(),
        "default": scores(table.assign(error=np.nan), table, task),
    }
    print(
        f"{task.name}: mean error {errors.mean():.3f}, {is_wrong.sum():.0f} of {len(table)} wrong\n"
    )
    chance = [f"{random_quality(gains, task)['rauc_all']:.3f}" for gains in (errors, is_wrong)]
    rows = [["random", "0", chance[0], "", chance[1], ""]]
    for name, own in methods.items():
        rows.append([name, f"{spearmanr(own, errors).statistic:.2f}"])
        for gains in (errors, is_wrong):
            rows[-1] += [f"{area(own, gains):.3f}", lead(methods["default"], own, gains)]
    ahead = "Default's lead"
    print_table(["Method", "Spearman", "RAUC-all", ahead, "Any mistake", ahead], rows)


def learn(table: pd.DataFrame, task: Task) -> None:
    """Some photos teach the ranker, and the others are ranked with and without them."""
    errors, free = table["error"].to_numpy(), scores(table.assign(error=np.nan), table, task)
    rows = []
    for count in (count for count in (5, 10, 20, 40) if count < 0.6 * len(table)):
        gains = []
        for draw in range(DRAWS):
            taught, ranked = np.split(np.random.default_rng(draw).permutation(len(table)), [count])
            own = scores(table.iloc[taught], table.iloc[ranked], task)
            gains.append(area(own, errors[ranked]) - area(free[ranked], errors[ranked]))
        rows.append([count, f"{np.mean(gains):+.4f}", f"{min(gains):+.4f}"])
    print_table(["Labelled photos", "Mean gain over label-free", "Worst"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="six photos")
    parser.add_argument("--split", default="val2017", help="the ranker was designed on train2017")
    options = parser.parse_args()
    for keys in (DETECTOR, segmenter()):
        table = features(keys, options.split, 6 if options.quick else None)
        compare(table, TASKS[keys["task"]])
        learn(table, TASKS[keys["task"]])


if __name__ == "__main__":
    main()
