"""Which training faults the test set would notice."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mutamorph.core.tasks.table import TASKS
from mutamorph.core.words import percent
from mutamorph.report.blocks import Block, Chart, Home, Section, Table, Text
from mutamorph.stages.mutation.mutants import CONTROL
from mutamorph.stages.mutation.qualities import TRIVIAL
from mutamorph.stages.mutation.result import Mutation

_MOST_BARS = 24


def section(found: Mutation, home: Home) -> Section:
    operators, tried, notes = found.operators.frame, found.mutants.frame, found.notes
    control, mutants = tried[tried.mutant == CONTROL].iloc[0], tried[tried.mutant != CONTROL]
    killable = mutants[mutants.killed_train.ne(False)]
    missed = killable[~killable.killed_test].sort_values("error_test", ascending=False)
    counted = operators[operators.reason.isna()]

    blocks: list[Block] = [Text(_method(notes, control))]
    if len(missed):
        caption = "Faults that harm the model, and that the test set would not notice."
        blocks.append(Table(_faults(missed, notes), caption))
    if len(counted):
        caption = "The share of each operator's harmful faults that a suite notices."
        blocks.append(Chart(_score_chart(counted), caption))
    caption = f"Every configuration that was trained: {home.at('mutants.parquet', 'mutants')}."
    blocks.append(Table(_faults(tried, notes), caption))
    if len(left_out := operators[operators.reason.notna()]):
        rows = left_out[["operator", "reason"]].rename(columns=str.capitalize)
        blocks.append(Table(rows, "Operators that are not part of the score."))

    advice = ["Name harsher faults in `mutation.operators`, or set `mutation.search: full`."]
    return Section(
        "Mutation analysis",
        _findings(notes, killable, missed),
        blocks,
        advice if notes["score"] is None else [],
        [check.remedy for check in found.missing_evidence()],
    )


def _findings(notes: dict[str, Any], killable: pd.DataFrame, missed: pd.DataFrame) -> list[str]:
    if notes["score"] is None:
        return ["There is no mutation score: no injected fault clearly harms the model."]
    findings = [
        f"The test set notices {len(killable) - len(missed)} of {len(killable)} harmful training "
        f"faults: its mutation score is {percent(notes['score'])}.",
        f"Its easiest inputs alone, the weak set, score {percent(notes['weak_score'])}.",
    ]
    if len(missed):
        findings.append(f"The worst fault that it misses: {missed.fault.iloc[0]}.")
    return findings


def _method(notes: dict[str, Any], control: pd.Series) -> str:
    sizes = notes["inputs"]
    harmful = "the training data kills it" if "train" in sizes else "it is listed"
    return (
        f"Each fault was compared with {notes['judges']} instances trained without it, whose "
        f"{_error_name(notes).lower()} on the {sizes['test']:,} test inputs is "
        f"{_error_text(notes['original_error']['test'], notes)}. A suite kills a mutant if the "
        f"mutant does significantly worse on it, and a fault counts as harmful if {harmful}. The "
        f"weak set holds the {sizes['weak']:,} easiest test inputs. The test set "
        f"{'kills' if control.killed_test else 'does not kill'} the control, which has no fault."
    )


def _faults(mutants: pd.DataFrame, notes: dict[str, Any]) -> pd.DataFrame:
    remarks = [
        ", ".join(
            [f"{row.diverged} of {row.judges} diverged"] * bool(row.diverged)
            + ["trivial"] * bool(row.triviality >= TRIVIAL)
            + ["redundant"] * bool(row.redundant)
        )
        for row in mutants.itertuples()
    ]
    suites = {"train": "Training data", "test": "Test set", "weak": "Weak set"}
    return pd.DataFrame(
        {
            "Mutant": mutants.mutant,
            "Fault": mutants.fault,
            _error_name(notes): [_error_text(error, notes) for error in mutants.error_test],
            **{
                heading: np.where(mutants[f"killed_{suite}"], "kills", "misses")
                for suite, heading in suites.items()
                if suite in notes["inputs"]
            },
            **({"Remarks": remarks} if any(remarks) else {}),
        }
    )


def _error_name(notes: dict[str, Any]) -> str:
    return "Error rate" if TASKS[notes["task"]].has_classes else "Mean absolute error"


def _error_text(error: float, notes: dict[str, Any]) -> str:
    return percent(error) if TASKS[notes["task"]].has_classes else f"{error:.3g}"


def _score_chart(operators: pd.DataFrame) -> Figure:
    shown = operators.nsmallest(_MOST_BARS, ["score", "weak_score"])
    figure = Figure(figsize=(6.4, 1.1 + 0.4 * len(shown)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(shown))
    for shift, column, label in ((-0.2, "score", "test set"), (0.2, "weak_score", "weak set")):
        bars = axes.barh(places + shift, 100 * shown[column], 0.38, label=label)
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize="small")
    axes.set_yticks(places, shown.operator)
    axes.set(xlim=(0, 108), ylim=(len(shown) - 0.5, -0.5), xlabel="mutation score (%)")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
