"""The report's section on one simulation."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mutamorph.core.words import count
from mutamorph.report.blocks import Block, Chart, Home, Section, Table
from mutamorph.stages.traces.result import Verdicts

_MOST_CHARTS, _MOST_PANELS, _MOST_WORDS, _MOST_INTERVALS = 4, 8, 6, 10
_VERDICTS = ["broken", "never fired", "undecided", "held"]
_COLOURS = {"": "#1f5fa8", "source": "#1f5fa8", "followup": "#d98200"}
_BROKEN_COLOUR = "#d62728"


def section(found: Verdicts, home: Home) -> Section:
    rules = found.rules.frame
    rules = rules.sort_values("verdict", key=lambda v: v.map(_VERDICTS.index), kind="stable")
    intervals = found.intervals.frame.sort_values("start", kind="stable")
    blocks: list[Block] = [_rule_table(rules)]
    if len(intervals):
        blocks.append(_interval_table(intervals, home))
    if found.signals:
        signals = found.signals.frame
        runs = sorted(found.signals.notes["runs"].items(), key=lambda run: not run[1]["marks"])
        for followup, run in runs[:_MOST_CHARTS]:
            blocks.append(_chart(signals[signals["followup"] == followup], followup, run))
    title = f"Simulation {home.name}" if home.is_stored else "Rules"
    doubts = [f"`{rule.relation}`: {rule.doubts}." for rule in rules.itertuples() if rule.doubts]
    return Section(title, [_finding(rules, intervals)], blocks, _advice(rules), doubts[:5])


def _finding(rules: pd.DataFrame, intervals: pd.DataFrame) -> str:
    total = count(len(rules), "rule")
    if intervals.empty:
        return f"No violation of {total} in {count(rules['tested'].max(), 'tested step')}."
    first = intervals.iloc[0]
    return (
        f"{(rules['violations'] > 0).sum()} of {total} broke, at "
        f"{count(rules['violations'].sum(), 'step')}. The first is '{first['relation']}' "
        f"at {first['start']:.15g} s, with {first['values']:.200}."
    )


def _advice(rules: pd.DataFrame) -> list[str]:
    advice = []
    if (rules["fired"] == 0).any():
        advice.append("Add inputs that meet the conditions that never fired, or correct the rules.")
    if rules["undecided"].any():
        advice.append(
            "To settle undecided steps, record every port from the start, and run longer or set "
            "`end`. With `strict: true` they count as violations."
        )
    return advice


def _shown(rows: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    """Columns that are empty throughout are left out."""
    filled = [column for column in headings if (rows[column] != "").any()]
    return rows[filled].rename(columns=headings)


def _rule_table(rules: pd.DataFrame) -> Table:
    fired = rules["fired"].map(lambda n: "" if pd.isna(n) else f"{n:,.0f}")
    headings = {"relation": "Rule", "followup": "Follow-up", "comment": "Meaning"}
    headings |= {"verdict": "Verdict", "fired": "Fired", "violations": "Violations"}
    rows = _shown(rules.assign(fired=fired), headings | {"doubts": "Doubts"})
    return Table(rows, "Every rule, with the steps at which its condition held and it broke.")


def _interval_table(merged: pd.DataFrame, home: Home) -> Table:
    intervals = merged.groupby(["relation", "followup"]).head(_MOST_INTERVALS)
    times = {edge: intervals[edge].map("{:.15g}".format) for edge in ("start", "end")}
    headings = {"relation": "Rule", "followup": "Follow-up", "start": "From (s)", "end": "To (s)"}
    headings |= {"steps": "Steps", "values": "Values at the start", "message": "Message"}
    rows = _shown(intervals.assign(**times, values=intervals["values"].str[:300]), headings)
    caption = "Consecutive violations, merged."
    if len(merged) > len(rows):
        caption += (
            f" Each rule's first are shown; {home.at('intervals.parquet', 'intervals')} has all."
        )
    return Table(rows, caption)


def _chart(signals: pd.DataFrame, followup: str, run: dict[str, Any]) -> Chart:
    """A panel for each port. A source and its follow-up share one."""
    parts = signals["port"].str.extract(r"(?s)^(?:(source|followup)\.)?(.*)$").fillna("")
    panels = list(signals.assign(run=parts[0]).groupby(parts[1], sort=False))[:_MOST_PANELS]
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8, 0.6 + 0.9 * len(panels)), layout="constrained")
        all_axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (name, rows) in zip(all_axes, panels, strict=True):
            _draw_port(axes, rows, run["end"])
            axes.set_ylabel(str(name)[:24], rotation=0, ha="right", va="center")
            axes.spines[["top", "right"]].set_visible(False)
            marks = [mark for mark in run["marks"] if set(mark["ports"]) & set(rows["port"])]
            _mark(axes, [span for mark in marks for span in mark["spans"]])
        all_axes[-1].set_xlabel("Time (s)")
    caption = "The signals."
    if followup:
        caption = f"The source (blue) and the follow-up '{followup}' (orange, dashed)."
    return Chart(
        figure, caption + " Red marks where a rule on the port broke." * bool(run["marks"])
    )


def _draw_port(axes: Axes, rows: pd.DataFrame, end: float) -> None:
    if rows["value"].isna().all() and rows["text"].notna().any():
        codes, words = pd.factorize(rows["text"].fillna(""), sort=True)
        rows = rows.assign(value=codes)
        ticks = range(0, len(words), -(-len(words) // _MOST_WORDS))
        axes.set_yticks(ticks, [words[tick][:16] for tick in ticks], fontsize=7, parse_math=False)
    for run, points in rows.groupby("run", sort=True):
        times = np.append(points["time"], end)
        value, low, high = (
            np.append(points[column], points[column].iloc[-1])
            for column in ("value", "low", "high")
        )
        style: dict[str, Any] = {"color": _COLOURS[str(run)], "linewidth": 1.2}
        if (low < high).any():
            axes.fill_between(times, low, high, step="post", alpha=0.35, **style)
        if run == "followup":
            style |= {"linestyle": "--", "zorder": 3}
        axes.plot(times, value, drawstyle="steps-post", **style)


def _mark(axes: Axes, spans: list[list[float]]) -> None:
    """The edge keeps a violation of no length visible."""
    bars = [(start, end - start) for start, end in sorted(set(map(tuple, spans)))]
    limits = axes.get_ylim()
    place = axes.get_xaxis_transform()
    axes.broken_barh(bars, (0, 1), transform=place, color=_BROKEN_COLOUR, alpha=0.3, linewidth=1.5)
    axes.set_ylim(limits)
