"""The report's section on one simulation."""

import pandas as pd

from mutamorph.core.words import clip, count
from mutamorph.report.blocks import Block, Home, Section, Table
from mutamorph.stages.traces.charts import run_chart, search_chart
from mutamorph.stages.traces.result import Verdicts, named, show_margin, show_seconds
from mutamorph.tables import ResultTable

_MOST_CHARTS, _MOST_INTERVALS, _MOST_WARNINGS = 4, 10, 5
_VERDICTS = ["broken", "undecided", "never fired", "held"]


def section(found: Verdicts, home: Home) -> Section:
    rules = found.rules.frame
    rules = rules.sort_values("verdict", key=lambda v: v.map(_VERDICTS.index), kind="stable")
    intervals = found.intervals.frame.sort_values("start", kind="stable")
    findings, advice = [_finding(rules, intervals)], _advice(rules)
    blocks: list[Block] = [_rule_table(rules)]
    if len(intervals):
        blocks.append(_interval_table(intervals, home))
    if found.search:
        findings.append(_search_finding(found.search))
        blocks.append(search_chart(found.search.frame, found.search.notes["chosen"]))
        if found.search.notes["broken"]:
            advice.append(f"Replay the violation with {home.at('search/replay.yaml', 'inputs')}.")
    if found.signals:
        signals = found.signals.frame
        runs = sorted(found.signals.notes["runs"].items(), key=lambda run: not run[1]["marks"])
        for followup, run in runs[:_MOST_CHARTS]:
            own = [table[table["followup"] == followup] for table in (signals, rules)]
            blocks.append(run_chart(own[0], own[1], followup, run))
    title = f"Simulation {home.name}" if home.is_stored else "Rules"
    return Section(title, findings, blocks, advice, found.warnings()[:_MOST_WARNINGS])


def _finding(rules: pd.DataFrame, intervals: pd.DataFrame) -> str:
    total = count(len(rules), "rule")
    if intervals.empty:
        finding = f"No violation of {total} in {count(rules['tested'].max(), 'tested step')}."
        held = rules[(rules["tested"] > 0) & rules["margin"].between(0, float("inf"), "neither")]
        if len(held):
            rule = held.loc[held["margin"].idxmin()]
            margin, time = show_margin(rule["margin"]), rule["margin_time"]
            finding += f" {named(rule)} had {margin} to spare at {show_seconds(time)}."
        return finding
    first = intervals.iloc[0]
    own = intervals[
        (intervals[["relation", "followup"]] == first[["relation", "followup"]]).all(axis=1)
    ]
    worst = own.sort_values("margin", kind="stable").iloc[0]
    when = (
        "" if worst["worst"] == first["start"] else f", and worst at {show_seconds(worst['worst'])}"
    )
    return (
        f"{(rules['violations'] > 0).sum()} of {total} broke, at "
        f"{count(rules['violations'].sum(), 'step')}. The first is {named(first)} "
        f"at {show_seconds(first['start'])}{when}, with {clip(worst['values'], 200)}."
    )


def _search_finding(search: ResultTable) -> str:
    notes, runs = search.notes, search.frame
    values = clip(notes["values"], 200)
    if not notes["broken"]:
        return (
            f"The search broke no rule in {count(len(runs), 'run')}. It came closest with {values}."
        )
    first = runs["run"][runs["margin"] < 0].iloc[0]
    return f"The search broke `{notes['broken']}` in run {first:,}. Its simplest input is {values}."


def _advice(rules: pd.DataFrame) -> list[str]:
    advice = []
    if (rules["verdict"] == "never fired").any():
        advice.append("Add inputs that meet the conditions that never fired, or correct the rules.")
    if rules["silent"].any():
        advice.append(
            "Find out why a log stops early. If its port only logs changes, list it under `holds`."
        )
    if (rules["undecided"] > rules["silent"]).any():
        advice.append(
            "To settle undecided steps, record every port from the start, and run longer or set "
            "`end`. With `strict: true` they count as violations."
        )
    return advice


def _shown(rows: pd.DataFrame, headings: dict[str, str], *times: str) -> pd.DataFrame:
    """Columns that are empty throughout are left out."""
    spelt = {time: rows[time].map(show_seconds, na_action="ignore") for time in times}
    spelt["margin"] = rows["margin"].map(show_margin)
    rows = rows.assign(**spelt).astype(object).fillna("")
    filled = [column for column in headings if (rows[column] != "").any()]
    return rows[filled].rename(columns=headings)


def _rule_table(rules: pd.DataFrame) -> Table:
    headings = {"relation": "Rule", "followup": "Run", "comment": "Meaning", "verdict": "Verdict"}
    headings |= {"margin": "Margin", "margin_time": "At", "tested": "Tested"}
    headings |= {"violations": "Violations", "doubts": "Doubts"}
    times = rules["margin_time"].where(rules["margin"].abs() < float("inf"))
    return Table(
        _shown(rules.assign(margin_time=times), headings, "margin_time"),
        "Every rule. The margin says how close it came to breaking, or below 0 how badly it broke. "
        "A step is tested if the rule's condition held there and the trace could decide it.",
    )


def _interval_table(merged: pd.DataFrame, home: Home) -> Table:
    worst = merged.sort_values("margin", kind="stable").groupby(["relation", "followup"])
    shown = worst.head(_MOST_INTERVALS).sort_values("start", kind="stable")
    headings = {"relation": "Rule", "followup": "Run", "start": "From", "end": "To"}
    headings |= {"steps": "Steps", "margin": "Margin", "worst": "Worst at"}
    headings |= {"values": "Values then", "message": "Message"}
    caption = "Consecutive violations, merged."
    if len(merged) > len(shown):
        place = home.at("intervals.parquet", "intervals")
        caption += f" These are each rule's worst; {place} has all {len(merged):,}."
    return Table(_shown(shown, headings, "start", "end", "worst"), caption)
