"""The report's charts of a simulation: its signals and margins, and the course of a search."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mutamorph.core.words import clip
from mutamorph.report.blocks import BLUE, GREY, ORANGE, RED, Chart
from mutamorph.stages.traces.result import FIRST_DATE, MARGIN_OF, SEARCH

_MOST_PORTS, _MOST_MARGINS, _MOST_WORDS = 8, 4, 6
_COLOURS = {"": BLUE, "source": BLUE, "followup": ORANGE}


def run_chart(
    signals: pd.DataFrame, rules: pd.DataFrame, followup: str, run: dict[str, Any]
) -> Chart:
    """A panel for each port, which a source and its follow-up share, and one for each margin."""
    origin = signals["time"].min() if signals["time"].min() > FIRST_DATE else 0
    signals, end = signals.assign(time=signals["time"] - origin), run["end"] - origin
    ports = signals[~signals["port"].str.startswith(MARGIN_OF)]
    parts = ports["port"].str.extract(r"(?s)^(?:(source|followup)\.)?(.*)$").fillna("")
    panels = list(ports.assign(run=parts[0]).groupby(parts[1], sort=False))[:_MOST_PORTS]
    margins = [
        (rule, signals[signals["port"] == MARGIN_OF + rule.relation]) for rule in rules.itertuples()
    ]
    # An equality that holds has the margin 0, and text an infinite one. Neither shows anything.
    margins = [
        (rule, rows) for rule, rows in margins if len(rows) and 0 < abs(rule.margin) < np.inf
    ]
    margins = margins[:_MOST_MARGINS]
    with rc_context({"text.parse_math": False}):
        height = 0.6 + 0.9 * len(panels) + 1.1 * len(margins)
        figure = Figure(figsize=(8, height), layout="constrained")
        all_axes = figure.subplots(len(panels) + len(margins), sharex=True, squeeze=False)[:, 0]
        for axes, (name, rows) in zip(all_axes, panels, strict=False):
            _draw_port(axes, rows, end)
            axes.set_ylabel(clip(name, 24), rotation=0, ha="right", va="center")
            marks = [mark for mark in run["marks"] if set(mark["ports"]) & set(rows["port"])]
            _mark(axes, {(a - origin, b - a) for mark in marks for a, b in mark["spans"]})
        for axes, (rule, rows) in zip(all_axes[len(panels) :], margins, strict=True):
            _draw_margin(axes, rows, end)
            axes.set_title(clip(rule.relation, 100), loc="left", fontsize=8, fontweight="normal")
            axes.plot(rule.margin_time - origin, rule.margin, "o", color="black", markersize=3)
        since = f" since {pd.Timestamp(origin, unit='s'):%Y-%m-%d %H:%M:%S}" if origin else ""
        all_axes[-1].set_xlabel(f"Time (s){since}")
    captions = {"": "The signals.", SEARCH: "The run that the search came back with."}
    caption = captions.get(
        followup, f"The source (blue) and the follow-up '{followup}' (orange, dashed)."
    )
    caption += " Red marks where a rule on the port broke." * bool(run["marks"])
    caption += " Below are the rules' margins, with a dot at the least." * bool(margins)
    return Chart(figure, caption)


def search_chart(runs: pd.DataFrame, chosen: int) -> Chart:
    figure = Figure(figsize=(8, 2.2), layout="constrained")
    axes = figure.subplots()
    finite = runs["margin"][np.isfinite(runs["margin"])]
    margins = runs["margin"].clip(min([*finite, -1e-9]), max([*finite, 1e-9]))
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.scatter(runs["run"], margins, s=12, c=np.where(runs["margin"] < 0, RED, BLUE))
    axes.plot(chosen, margins.iloc[chosen - 1], "o", color="black", fillstyle="none", markersize=9)
    axes.set(xlabel="Run", ylabel="Least margin")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = "Each run of the search. Red ones broke a rule, and the circled one was kept."
    return Chart(figure, caption)


def _held(rows: pd.DataFrame, column: str) -> np.ndarray:
    return np.append(rows[column], rows[column].iloc[-1])


def _draw_port(axes: Axes, rows: pd.DataFrame, end: float) -> None:
    if rows["value"].isna().all() and rows["text"].notna().any():
        codes, words = pd.factorize(rows["text"], sort=True)
        rows = rows.assign(value=np.where(codes < 0, np.nan, codes))
        ticks = range(0, len(words), -(-len(words) // _MOST_WORDS))
        axes.set_yticks(ticks, [words[tick][:16] for tick in ticks], fontsize=7, parse_math=False)
    for run, points in rows.groupby("run", sort=True):
        times = np.append(points["time"], end)
        value, low, high = (_held(points, column) for column in ("value", "low", "high"))
        style: dict[str, Any] = {"color": _COLOURS[str(run)], "linewidth": 1.2}
        if (low < high).any():
            axes.fill_between(times, low, high, step="post", alpha=0.35, **style)
        if run == "followup":
            style |= {"linestyle": "--", "zorder": 3}
        axes.plot(times, value, drawstyle="steps-post", **style)


def _draw_margin(axes: Axes, rows: pd.DataFrame, end: float) -> None:
    times, least = np.append(rows["time"], end), _held(rows, "low")
    least = np.where(np.isfinite(least), least, np.nan)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(times, least, drawstyle="steps-post", color="black", linewidth=0.8)
    # A rule on an event has a margin only at single steps, which no line shows.
    is_alone = np.isnan(np.roll(least, 1)) & np.isnan(np.roll(least, -1))
    axes.plot(times[is_alone], least[is_alone], ".", color=GREY)
    axes.fill_between(times, np.minimum(least, 0), step="post", color=RED, alpha=0.6, linewidth=0)
    axes.set_ylabel("margin", rotation=0, ha="right", va="center")


def _mark(axes: Axes, bars: set[tuple[float, float]]) -> None:
    """The edge keeps a violation of no length visible."""
    limits, place = axes.get_ylim(), axes.get_xaxis_transform()
    axes.broken_barh(sorted(bars), (0, 1), transform=place, color=RED, alpha=0.3, linewidth=1.5)
    axes.set_ylim(limits)
