"""Which training faults the test set would notice."""

from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.tasks.table import TASKS
from mutamorph.core.words import count, percent
from mutamorph.report.blocks import Block, Home, Section, Table, Text
from mutamorph.stages.mutation.mutants import CONTROL, OPERATORS
from mutamorph.stages.mutation.qualities import TRIVIAL
from mutamorph.stages.mutation.result import Mutation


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
    if len(mutants):
        caption = f"Every fault that was tried; {home.at('mutants.parquet', 'mutants')} has more."
        blocks.append(Table(_faults(mutants, notes), caption))
    if len(counted) < len(killable):
        caption = "For each kind of fault, the share of its harmful cases that is noticed."
        blocks.append(Table(_scores(counted), caption))
    if len(left_out := operators[operators.reason.notna()]):
        rows = {"Kind of fault": left_out.operator.map(_kind), "Reason": left_out.reason}
        blocks.append(Table(pd.DataFrame(rows), "What is not part of the score."))

    advice = ["Name harsher faults in `mutation.operators`, or set `mutation.search: full`."]
    return Section(
        "Would the test set notice a training bug?",
        _findings(notes, len(mutants), len(killable), missed),
        blocks,
        advice if notes["score"] is None else [],
        [check.remedy for check in found.missing_evidence()],
    )


def _findings(notes: dict[str, Any], tried: int, harmful: int, missed: pd.DataFrame) -> list[str]:
    done = f"The model was trained again with {count(tried, 'deliberate fault')}, one at a time"
    if notes["score"] is None:
        return [f"{done}. None clearly harms it, so there is no mutation score."]
    findings = [
        f"{done}. The test set notices {harmful - len(missed)} of {harmful} that do harm: its "
        f"mutation score is {percent(notes['score'])}."
    ]
    if len(missed):
        findings.append(f"The worst fault that it misses: {missed.fault.iloc[0]}.")
    return findings


def _method(notes: dict[str, Any], control: pd.Series) -> str:
    sizes = notes["inputs"]
    harmful = "the training data notices it" if "train" in sizes else "it is listed"
    return (
        f"Models trained with each fault were compared with {notes['judges']} healthy ones, whose "
        f"{_error_name(notes).lower()} on the {sizes['test']:,} test inputs is "
        f"{_error_text(notes['original_error']['test'], notes)}. A set of inputs notices a fault "
        f"if the faulty models do significantly worse on it, and a fault does harm if {harmful}. "
        f"As a control, models were also trained again without a fault, and the test set raised "
        f"{'a' if control.killed_test else 'no'} false alarm. To show what a weaker test set "
        f"would miss, the {sizes['weak']:,} easiest test inputs were also tried alone"
        + ("." if notes["score"] is None else f", and score {percent(notes['weak_score'])}.")
    )


def _faults(mutants: pd.DataFrame, notes: dict[str, Any]) -> pd.DataFrame:
    remarks = [
        ", ".join(
            [f"{row.diverged} of {row.judges} diverged"] * bool(row.diverged)
            + ["almost any input shows it"] * bool(row.triviality >= TRIVIAL)
            + ["much like another fault"] * bool(row.redundant)
        )
        for row in mutants.itertuples()
    ]
    columns = {"Fault": mutants.fault}
    columns[_error_name(notes)] = [_error_text(error, notes) for error in mutants.error_test]
    if "train" in notes["inputs"]:
        columns["Does harm"] = np.where(mutants.killed_train, "yes", "no")
    for suite, heading in {"test": "Test set", "weak": "Its easiest inputs alone"}.items():
        unseen = np.where(mutants.killed_train.ne(False), "misses it", "no alarm")
        columns[heading] = np.where(mutants[f"killed_{suite}"], "notices it", unseen)
    return pd.DataFrame(columns | ({"Remarks": remarks} if any(remarks) else {}))


def _scores(operators: pd.DataFrame) -> pd.DataFrame:
    rows = operators.sort_values(["score", "weak_score"], kind="stable")
    columns = {"Kind of fault": rows.operator.map(_kind), "Test set": rows.score.map(percent)}
    return pd.DataFrame(columns | {"Its easiest inputs alone": rows.weak_score.map(percent)})


def _kind(operator: str) -> str:
    known = OPERATORS.get(operator)
    return known.fault.format(layer="a layer", value="X") if known else operator


def _error_name(notes: dict[str, Any]) -> str:
    return "Error rate" if TASKS[notes["task"]].has_classes else "Mean absolute error"


def _error_text(error: float, notes: dict[str, Any]) -> str:
    return percent(error) if TASKS[notes["task"]].has_classes else f"{error:.3g}"
