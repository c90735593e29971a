"""The report's section on the validator's errors, by a person's answers."""

import pandas as pd

from mutamorph.core.intervals import Rate, proportion
from mutamorph.core.words import count, with_interval
from mutamorph.report.blocks import Block, Home, Section, Table, Text
from mutamorph.tables import ResultTable

_TITLE = "Human check"
# The share of all follow-ups that may be misjudged before it calls for advice.
_HARMLESS = 0.01


def section(answers: ResultTable, _home: Home) -> Section:
    pairs, notes = answers.frame.copy(), answers.notes
    warnings = []
    if notes["stale"]:
        warnings.append(
            f"The human check leaves out {count(notes['stale'], 'answer')} in {notes['sheet']}, "
            "whose inputs or relations have changed since the export."
        )
    if pairs.empty:
        wanted = f"Fill in `{notes['sheet']}`, save it as CSV under that name, and run again."
        finding = f"None of the {count(notes['sampled'], 'sample')} has an answer yet."
        return Section(_TITLE, [finding], advice=[wanted], warnings=warnings)
    pairs["wrong"] = pairs["valid"] != pairs["accepted"]
    rates, advice = [], []
    for accepted, verb, truth, remedy in (
        (True, "accepts", "invalid", "Raise `validity.false_alarm`, or use milder changes"),
        (False, "rejects", "valid", "Lower `validity.false_alarm`"),
    ):
        if len(part := pairs[pairs["accepted"] == accepted]):
            rate = error_rate(part)
            rates.append(f"Of what the validator {verb}, {with_interval(rate)} is {truth}.")
            if rate.low * part["weight"].sum() / pairs["weight"].sum() > _HARMLESS:
                advice.append(f"{remedy}: the validator {verb} many {truth} copies.")
    findings = [
        " ".join(rates),
        f"It differs from the sheet on {pairs['wrong'].sum():,} of {count(len(pairs), 'answer')} "
        f"({notes['sampled']:,} were sampled).",
    ]
    return Section(_TITLE, findings, _blocks(pairs), advice, warnings)


def error_rate(pairs: pd.DataFrame) -> Rate:
    """Each answer stands for its share of its stratum; unequal weights widen the interval."""
    weights = pairs["weight"] / pairs["weight"].sum()
    effective = 1 / (weights**2).sum()
    return proportion(min(1, weights[pairs["wrong"]].sum()) * effective, effective)


def _blocks(pairs: pd.DataFrame) -> list[Block]:
    accepted, wrong = pairs["accepted"], pairs["wrong"]
    counts = {
        "Accepted": accepted,
        "Of those, invalid": accepted & wrong,
        "Rejected": ~accepted,
        "Of those, valid": ~accepted & wrong,
    }
    by_strength = pd.DataFrame(counts).groupby(pairs["strength"].rename("Steps")).sum()
    blocks: list[Block] = [
        Text(
            "The validator sets aside copies that are too distorted to count. Here a person judged "
            "a sample of copies without seeing its verdict. The sample was drawn by verdict and "
            "number of steps, and the percentages are weighted back to all copies."
        ),
        Table(by_strength.reset_index(), "Answers by the validator's verdict."),
    ]
    if wrong.any():
        headings = {"picture": "Picture", "relation": "Change", "valid": "Valid by the sheet"}
        headings["failed"] = "Counted as a failure"
        rows = pairs.loc[wrong, list(headings)].rename(columns=headings)
        blocks.append(Table(rows, "Where the two differ."))
    return blocks
