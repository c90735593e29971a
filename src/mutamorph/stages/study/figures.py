"""The study's figures, from its tables. The report and the PDFs show the same ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mutamorph.report.blocks import BLUE, GREY, ORANGE, RED, Chart
from mutamorph.stages.study.complementarity import MEASURES
from mutamorph.stages.study.composites import GAINS, OVERLAP
from mutamorph.stages.study.result import Study

TITLES = {gain: f"{gain[:3].upper()} {gain[4:]}" for gain in GAINS}
KINDS = {
    "single": "single relations",
    "composite": "composites",
    "trained": "trained levels",
    "held-out": "held-out levels",
    "other": "other relations",
}
"""What augmented models are compared on."""
_MOST_POINTS = 500


def charts(study: Study) -> Iterator[tuple[str, Chart]]:
    composites = study["composites"]
    yield "suite", _suite(study["suite"])
    yield "validity", _rates(composites)
    if len(compared := composites.dropna(subset=GAINS)):
        yield "gains", _gains(compared)
        yield "overlap", _overlap(compared)
        if len(order := study["order"].dropna(subset=GAINS).query("orderings > 1")):
            yield "order", _order(order)
    if "complementarity" in study.tables:
        yield "complementarity", _complementarity(study["complementarity"])
    if "augmentation" in study.tables:
        yield "augmentation", _augmentation(study["augmentation_draws"])
    if budget := study.tables.get("budget"):
        yield "budget", _budget(budget.frame["passes"], budget.notes["passes"])


def _panels(count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, sharey=sharey)[0])


def _boxes(axes: Axes, table: pd.DataFrame, column: str, title: str, by: str = "strength") -> None:
    """In percent. The whiskers reach the extremes, so the figure is small for any study."""
    groups = {key: 100 * rows[column] for key, rows in table.groupby(by, sort=False)}
    axes.boxplot(
        list(groups.values()),
        tick_labels=list(map(str, groups)),
        whis=(0, 100),
        widths=0.55,
        patch_artist=True,
        boxprops={"facecolor": f"{BLUE}30", "edgecolor": BLUE},
        medianprops={"color": ORANGE, "linewidth": 1.5},
        whiskerprops={"color": BLUE},
        capprops={"color": BLUE},
    )
    axes.set(title=title, xlabel=by.capitalize())
    axes.ticklabel_format(axis="y", useOffset=False)


def _rates(composites: pd.DataFrame) -> Chart:
    figure, panels = _panels(3)
    titles = {"valid_share": "Valid follow-ups, %", "failure_rate": "Failure rate, %"}
    titles["fault_type_share"] = "Fault types found, %"
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        _boxes(axes, composites, column, title)
        axes.set_ylim(bottom=0)
    panels[0].set_ylim(min(90, 100 * composites["valid_share"].min() - 1), 100.5)
    return Chart(figure, "The relations of each strength. Whiskers reach the extremes.")


def _gains(composites: pd.DataFrame) -> Chart:
    figure, panels = _panels(len(GAINS))
    for axes, gain in zip(panels, GAINS, strict=True):
        _boxes(axes, composites, gain, TITLES[gain])
        axes.axhline(0, color=GREY, linewidth=0.8)
    panels[0].set_ylabel("Percentage points")
    return Chart(
        figure,
        "A composite's failure rate (DFR) and share of the fault types (DFT), minus the best and "
        "the mean of its components. Above zero, composing finds more.",
    )


def _overlap(composites: pd.DataFrame) -> Chart:
    figure, (axes,) = _panels(1)
    means = composites.groupby("strength")[list(OVERLAP)].mean()
    left = np.zeros(len(means))
    colours = ORANGE, BLUE, f"{BLUE}70", GREY, f"{GREY}60"
    for (column, label), colour in zip(OVERLAP.items(), colours, strict=True):
        axes.barh(means.index.astype(str), means[column], left=left, color=colour, label=label)
        left += means[column].to_numpy()
    axes.set(xlabel="Fault types, mean over the composites", ylabel="Strength")
    axes.set_xlim(0, 1.02 * left.max() or 1)
    figure.legend(loc="outside right center", frameon=False)
    return Chart(figure, "Which fault types a composite and its components find.")


def _order(order: pd.DataFrame) -> Chart:
    figure, panels = _panels(2)
    for axes, gain in zip(panels, MEASURES, strict=True):
        _boxes(axes, order, f"{gain}_std", f"Deviation of {gain[:3].upper()} over the orderings")
        axes.set_ylim(bottom=0)
    panels[0].set_ylabel("Percentage points")
    return Chart(figure, "How much order matters, for each set of components.")


def _complementarity(table: pd.DataFrame) -> Chart:
    figure, panels = _panels(2)
    shown = table.sample(min(len(table), _MOST_POINTS), random_state=0)
    colours = BLUE, ORANGE, RED, GREY
    for axes, (gain, delta) in zip(panels, MEASURES.items(), strict=True):
        for index, (strength, sets) in enumerate(shown.groupby("strength")):
            look: dict[str, Any] = {
                "color": colours[index % 4],
                "marker": "os^D"[index // 4 % 4],
                "s": 12,
            }
            axes.scatter(sets[delta], 100 * sets[gain], label=str(strength), **look)
        axes.set(xlabel="Delta M", ylabel=f"{TITLES[gain]}, points")
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        title="Strength",
        loc="outside right center",
        frameon=False,
    )
    return Chart(
        figure,
        "A point for each set of components. Delta M is how much further their summed shifts move "
        "a source's features than the strongest one's shift does.",
    )


def _suite(suite: pd.DataFrame) -> Chart:
    figure, panels = _panels(2, sharey=True)
    for axes, (kind, title) in zip(
        panels, {"types": "Fault types", "sources": "Failing sources"}.items(), strict=True
    ):
        for column, label, colour in (
            ("held_out", "recommended", BLUE),
            ("random", "random", GREY),
        ):
            axes.plot(
                suite["rank"], 100 * suite[f"{column}_{kind}"], "o-", color=colour, label=label
            )
        axes.set(title=f"{title} covered, %", xlabel="Relations in the suite", ylim=(0, 103))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[1].legend(frameon=False)
    return Chart(figure, "Coverage on the half of the sources that played no part in the choice.")


def _augmentation(draws: pd.DataFrame) -> Chart:
    # Version 0.1 stored no kinds.
    usual = np.where(draws["strength"] > 1, "composite", "single")
    kinds = draws.groupby(draws.get("relations", usual), sort=False)
    figure, panels = _panels(len(kinds), sharey=True)
    for axes, (title, rows) in zip(panels, kinds, strict=True):
        _boxes(axes, rows, "failure_rate", KINDS[title].capitalize(), by="model")
    panels[0].set_ylabel("Failure rate, %")
    panels[0].set_ylim(bottom=0)
    return Chart(figure, "Every model on the same sampled follow-ups.")


def _budget(found_at: pd.Series, passes: int) -> Chart:
    figure, (axes,) = _panels(1)
    spent = np.linspace(0, passes, 200)
    axes.plot(spent, np.searchsorted(found_at, spent, "right"), color=BLUE)
    axes.set(xlabel="Model passes", ylabel="Failing sources found")
    return Chart(figure, "Budget mode. While the line still climbs, more passes will find more.")
