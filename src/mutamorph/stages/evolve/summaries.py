"""The equivalents of the DeepMetis paper's Tables 3 and 4, and the tests between generators."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from mutamorph.stages.mutation.mutants import CONTROL
from mutamorph.stages.mutation.statistics import cohens_d

MEAN = "(mean)"
_COMPARISON = ["mutant", "suite", "baseline", "k_difference", "ci_low", "ci_high"]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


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
    """Welch's test on the K of each pair of generators' runs, with a 95% interval."""
    columns = [*_COMPARISON, "p_value", "effect_size"]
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
    gap = float(ours.mean() - theirs.mean())
    if min(len(ours), len(theirs)) < 2:
        return {"k_difference": gap}
    shares = np.array([(k - k[0]).var(ddof=1) / len(k) for k in (ours, theirs)])
    p_value, margin = float(gap == 0), 0.0
    if error := np.sqrt(shares.sum()):
        freedom = shares.sum() ** 2 / (shares**2 / [len(ours) - 1, len(theirs) - 1]).sum()
        p_value, margin = 2 * stdtr(freedom, -abs(gap) / error), stdtrit(freedom, 0.975) * error
    interval = {"ci_low": gap - margin, "ci_high": gap + margin}
    return {
        "k_difference": gap,
        **interval,
        "p_value": p_value,
        "effect_size": cohens_d(theirs, ours),
    }


def _by_suite(summary: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
    table = summary.assign(cell=cells).pivot(index="mutant", columns="suite", values="cell")
    return table.reindex(index=summary.mutant.unique(), columns=summary.suite.unique())


def _latex(table: pd.DataFrame) -> str:
    def line(cells: list[Any]) -> str:
        escaped = (
            re.sub(r"[\\~^&%$#_{}]", lambda sign: _LATEX.get(sign[0], f"\\{sign[0]}"), str(cell))
            for cell in cells
        )
        return " & ".join(escaped) + r" \\"

    start = rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"
    body = [line(list(row)) for row in table.itertuples()]
    heading = line(["Mutant", *table.columns])
    return "\n".join([start, r"\hline", heading, r"\hline", *body, r"\hline", "\\end{tabular}\n"])
