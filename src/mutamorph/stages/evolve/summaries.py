"""The equivalents of the DeepMetis paper's Tables 3 and 4, and the tests between methods."""

import warnings
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.stages.mutation.result import CONTROL, cohens_d

MEAN = "(mean)"
_FIGURES = ["k_difference", "ci_low", "ci_high", "p_value", "effect_size"]


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over runs for each target and suite, and over the faulty targets too."""
    columns = ["inputs_added", "k", "weak_k", "killed", "original_right", "passes", "seconds"]
    return _with_mean(runs).groupby(["mutant", "suite"], sort=False)[columns].mean().reset_index()


def summarise_left_out(rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.groupby(["mutant", "suite"], sort=False)
    totals = groups.agg(
        kills=("killed", "sum"), runs=("killed", "size"), inputs_added=("inputs_added", "mean")
    )
    return totals.reset_index()


def comparisons(runs: pd.DataFrame) -> pd.DataFrame:
    """Welch's test on the K of each pair of methods' runs, with a 95% interval."""
    columns = ["mutant", "suite", "baseline", *_FIGURES]
    return pd.DataFrame(_compared(_with_mean(runs)), columns=columns)


def summary_latex(summary: pd.DataFrame) -> str:
    """Each cell is inputs added / K in percent."""
    cells = [f"{row.inputs_added:.0f} / {100 * row.k:.0f}" for row in summary.itertuples()]
    table = _by_suite(summary, cells)
    weak = summary.groupby("mutant", sort=False).weak_k.first()
    table.insert(0, "weak K", [f"{100 * k:.0f}" for k in weak[table.index]])
    return _latex(table)


def left_out_latex(summary: pd.DataFrame) -> str:
    """Each cell is kills / runs (inputs added)."""
    cells = [f"{row.kills} / {row.runs} ({row.inputs_added:.0f})" for row in summary.itertuples()]
    return _latex(_by_suite(summary, cells))


def _with_mean(runs: pd.DataFrame) -> pd.DataFrame:
    faulty = runs[runs.mutant != CONTROL].drop(columns="mutant")
    means = faulty.groupby(["suite", "run"], sort=False).mean().reset_index().assign(mutant=MEAN)
    return pd.concat([runs.astype({"killed": float}), means], ignore_index=True)


def _compared(runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for mutant, rows in runs.groupby("mutant", sort=False):
        by_suite = [(suite, k.to_numpy()) for suite, k in rows.groupby("suite", sort=False).k]
        for (baseline, theirs), (suite, ours) in combinations(by_suite, 2):
            yield {"mutant": mutant, "suite": suite, "baseline": baseline, **_welch(ours, theirs)}


def _welch(ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    from scipy.stats import ttest_ind

    gap = float(ours.mean() - theirs.mean())
    if min(len(ours), len(theirs)) < 2:
        return {"k_difference": gap}
    values = [gap, gap, gap, float(gap == 0)]
    if np.ptp(ours) or np.ptp(theirs):
        with warnings.catch_warnings(action="ignore"):  # One method's runs often all agree.
            test = ttest_ind(ours, theirs, equal_var=False)
        values = [gap, *test.confidence_interval(), test.pvalue]
    return dict(zip(_FIGURES, (*values, cohens_d(theirs, ours)), strict=True))


def _by_suite(summary: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
    table = summary.assign(cell=cells).pivot(index="mutant", columns="suite", values="cell")
    return table.reindex(index=summary.mutant.unique(), columns=summary.suite.unique())


def _latex(table: pd.DataFrame) -> str:
    """With plain rules, so that it needs no LaTeX package."""
    style = table.reset_index(names="Mutant").rename_axis(columns=None).style.hide()
    rules = [{"selector": f"{at}rule", "props": ":hline;"} for at in ("top", "mid", "bottom")]
    style = style.format(escape="latex").set_table_styles(rules)
    return style.to_latex(column_format="l" + "r" * len(table.columns))
