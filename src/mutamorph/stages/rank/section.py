"""Which inputs to label first, and how well that order finds the model's mistakes."""

from collections import Counter
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mutamorph.core.tasks.base import Task
from mutamorph.core.tasks.table import TASKS
from mutamorph.core.words import clip
from mutamorph.report.blocks import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Block,
    Chart,
    Download,
    Home,
    Pictures,
    Section,
    Table,
    Text,
)
from mutamorph.stages.rank.result import Ranking, as_sheet

_METHODS = {
    "best": ("Best possible", GREY, ":"),
    "default": ("This queue", BLUE, "-"),
    "prima": ("PRIMA", ORANGE, "-"),
    "deepgini": ("DeepGini", RED, "-"),
    "uncertainty": ("Mean uncertainty", RED, "-"),
    "random": ("Random", GREY, "--"),
}
_POOLS = {"sources": "Original inputs", "followups": "Changed copies"}
_HEADINGS = {"rauc_100": "RAUC-100", "rauc_500": "RAUC-500", "rauc_all": "RAUC-all", "apfd": "APFD"}
_QUEUE_COLUMNS = 10
_QUEUE_ROWS = 20
_FEATURES_SHOWN = 12


def section(result: Ranking, home: Home) -> Section:
    notes, quality = result.ranking.notes, result.quality.frame
    task, curves = TASKS[notes["task"]], result.curves.frame if result.curves else None
    blocks: list[Block] = [*_queue(result, task), Text(_method(notes, task))]
    if quality["errors"].any():
        if curves is not None:
            erring = curves[curves["pool"].isin(quality.loc[quality["errors"] > 0, "pool"])]
            blocks.append(_found_chart(erring, task))
        blocks.append(_quality_table(quality))
    if notes["importances"]:
        blocks.append(_importance_chart(notes["importances"]))
    queue = home.at(result.queue_file, "queue")
    advice = [f"Label {queue} from the top."]
    if task.is_spatial:
        advice = [f"Label the images of {queue} from the top, in your own tool."]
    elif home.is_stored:
        advice[0] += " The next run reads your labels, and ranks the rest again."
    if notes["unlearnt"]:
        key = "data.validation" if home.is_stored else "validation"
        advice.append(f"Give labelled inputs as `{key}`, some of which the model gets wrong.")
    findings = [*result.typed_findings, *_findings(quality, curves, task, notes["halved"])]
    if result.queue.frame.empty:
        findings, advice = [*result.typed_findings, "No input is left to label."], []
    problems = result.typed.notes["problems"] if result.typed else []
    return Section("What to label first", findings, blocks, advice, problems)


def _findings(
    quality: pd.DataFrame, curves: pd.DataFrame | None, task: Task, is_halved: bool
) -> list[str]:
    own = quality[quality["pool"] == "sources"].set_index("method")
    if own.empty:
        return [
            "The inputs are ranked for labelling. Without their labels, the order cannot be scored."
        ]
    inputs, errors = own["inputs"].iloc[0], own["errors"].iloc[0]
    # Or the count of mistakes would seem to contradict the accuracy.
    half = " Only half of the test set is ranked, as the other half taught the ranker." * is_halved
    if not errors:
        return [f"The model is right on all {inputs:,} ranked inputs, so any order will do.{half}"]
    areas = ", ".join(
        f"{_METHODS[method][0]} {area:.3f}" for method, area in own["rauc_all"][::-1].items()
    )
    scored = f"On a scale where the best possible order has 1 (RAUC-all): {areas}."
    if curves is None:
        return [scored]
    curve = curves[(curves["pool"] == "sources") & (curves["method"] == "default")]
    point = curve[curve["labelled"] >= inputs / 10].iloc[0]
    found = f"{point['found']:,.0f} of the {errors:,.0f} mistakes among them"
    if task.graded_error:
        found = f"{point['found'] / errors:.0%} of the {task.graded_error} on them"
    head = f"Labelling the first {point['labelled']:,} of {inputs:,} ranked inputs finds {found}."
    return [head + half, scored]


def _method(notes: dict[str, Any], task: Task) -> str:
    taught = "The ranker was trained earlier."
    if notes["learnt_from"]:
        taught = f"The ranker learnt from {notes['learnt_from']:,} labelled inputs."
    if notes["unlearnt"]:
        taught = f"The order comes from the label-free score, because {notes['unlearnt']}."
    sentences = [taught]
    if notes.get("corrected"):
        sentences.append("The labels that you typed corrected it.")
    sentences.append(
        f"The features ({', '.join(notes['groups'])}) took {notes['passes_per_input']:,.0f} model "
        "passes an input."
    )
    if task.is_spatial:
        sentences.append(f"An image's score stands for its {task.graded_error}.")
    elif not notes["prima"]:
        sentences.append("PRIMA's mutants were not run; `ranking.prima.setting: light` adds them.")
    elif not notes["model_mutants"]:
        sentences.append("PRIMA ran its input rules only; its model rules need layers to mutate.")
    else:
        sentences.append(f"PRIMA ran in its {notes['prima']} setting.")
    return " ".join(sentences)


def _queue(result: Ranking, task: Task) -> list[Block]:
    if (queue := result.queue.frame).empty:
        return []
    download = Download(result.queue_file, as_sheet(result.queue))
    if not result.pictures or (shown := queue.merge(result.pictures.frame, on="source")).empty:
        return [_head(queue), download]
    images = [
        (row.image, f"Answer: {clip(row.prediction, 60)}\n#{row.rank}, {_input(row.name)}")
        for row in shown.itertuples()
    ]
    part = f"first {len(shown):,} of the" if len(shown) < len(queue) else "whole"
    first = "largest expected errors" if task.graded_error else "likeliest mistakes"
    return [Pictures(images, f"The {part} queue, the {first} first."), download]


def _input(name: str) -> str:
    return f"input {name}" if name.isdecimal() else name


def _head(queue: pd.DataFrame) -> Table:
    rows = (
        queue.head(_QUEUE_ROWS).drop(columns=["source", "id"], errors="ignore").round({"score": 3})
    )
    rows = rows.drop(columns=rows.columns[_QUEUE_COLUMNS - 2 : -2])
    if "text" in rows:
        rows["text"] = rows["text"].str.slice(0, 200)
    return Table(rows.rename(columns=str.capitalize), "The head of the labelling queue.")


def _quality_table(quality: pd.DataFrame) -> Table:
    rows = pd.DataFrame(
        {
            "Pool": quality["pool"].map(_POOLS),
            "Method": [_METHODS[method][0] for method in quality["method"]],
            **{heading: quality[name].round(3) for name, heading in _HEADINGS.items()},
        }
    )
    return Table(
        rows.dropna(axis="columns", how="all"),
        "RAUC-n is the area under the first n points of the curve, as a share of the best order's.",
    )


def _found_chart(curves: pd.DataFrame, task: Task) -> Chart:
    pools = [pool for pool in _POOLS if pool in set(curves["pool"])]
    figure = Figure(figsize=(4 * len(pools), 3.2), layout="constrained")
    for pool, axes in zip(pools, figure.subplots(1, len(pools), squeeze=False)[0], strict=True):
        for method, (label, colour, style) in _METHODS.items():
            curve = curves[(curves["pool"] == pool) & (curves["method"] == method)]
            if len(curve):
                order = 3 if method == "default" else 2
                axes.plot(
                    "labelled", "found", style, data=curve, c=colour, label=label, zorder=order
                )
        found = f"{task.graded_error or 'mistakes'} found"
        axes.set(title=_POOLS[pool], xlabel="Inputs labelled", ylabel=found[0].upper() + found[1:])
    figure.axes[0].legend(loc="lower right")
    return Chart(figure, "What labelling in each order finds. The ranker saw none of these labels.")


def _importance_chart(importances: dict[str, float]) -> Chart:
    groups: Counter[str] = Counter()
    for name, share in importances.items():
        groups[name.partition(".")[0]] += share  # type: ignore[assignment]
    top = pd.Series(importances).nlargest(_FEATURES_SHOWN)[::-1]
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.barh(top.index, 100 * top.to_numpy(), color=BLUE)
    axes.set(xlabel="Share of the ranker's evidence (%)")
    totals = ", ".join(f"{group} {share:.0%}" for group, share in groups.most_common())
    return Chart(figure, f"The features that the ranker relies on most. By group: {totals}.")
