"""The report's section on a subject's model beside a baseline."""

from pathlib import Path

import pandas as pd

from mutamorph.report.blocks import Block, Section, Table, Text
from mutamorph.report.failures import clean_score
from mutamorph.report.gallery import failing_pairs
from mutamorph.report.intervals import mean_difference, mean_share
from mutamorph.report.words import count, percent, with_interval
from mutamorph.tables import read_notes, read_table

_MOST_ROWS = 8


def section(folder: Path, baseline: str) -> Section:
    home = folder / "baselines" / baseline
    sources, notes = read_table(home / "sources.parquet"), read_notes(home / "sources.parquet")
    relations = read_table(home / "relations.parquet")
    new, fixed = int(sources["new"].sum()), int(sources["fixed"].sum())
    change = mean_difference((sources["new"] - sources["fixed"]).to_numpy() / len(relations))
    trend = "neither more nor less often, as far as these inputs show"
    if change.low > 0 or change.high < 0:
        trend = "more often" if change.low > 0 else "less often"
    before, after = (
        sources[column] / len(relations) for column in ("baseline_failures", "failures")
    )
    findings = [
        f"Beside {baseline}, the model fails {trend}: {percent(after.mean())} of follow-ups "
        f"against {percent(before.mean())}, with {count(new, 'new failure')} and {fixed:,} fixed.",
        f"The rate differs by {100 * change.value:+.2f} percentage points (95% CI "
        f"{100 * change.low:+.2f} to {100 * change.high:+.2f}).",
    ]
    models = pd.DataFrame({"Model": [baseline, folder.name]})
    if notes["clean"]["labelled"]:
        scores = [clean_score(notes[key]) for key in ("baseline_clean", "clean")]
        models[f"Clean {notes['clean']['metric']}"] = scores
        findings[0] += f" Clean {notes['clean']['metric']} is {scores[1]} against {scores[0]}."
    models["Follow-ups that fail"] = [with_interval(mean_share(s)) for s in (before, after)]
    models["Inputs that ever fail"] = [(shares > 0).sum() for shares in (before, after)]
    blocks: list[Block] = [
        Text(
            f"Both models saw the same follow-ups. A failure is new if {baseline} passes that "
            f"pair, and fixed if only {baseline} fails it. A model that is wrong in the same way "
            "on both sides passes. "
            f"The tables are in `results/{folder.name}/baselines/{baseline}`."
        ),
        Table(models, "Side by side."),
        *_changed(relations, "new", "fixed", "The relations that worsened most."),
        *_changed(relations, "fixed", "new", "The relations that improved most."),
    ]
    if gallery := failing_pairs(folder / "work/baselines" / baseline / "gallery.parquet", new):
        blocks += [Text(f"The new failures, on which {baseline} was consistent:"), gallery]
    advice = [f"Look at the new failures before this model replaces {baseline}."] * bool(new)
    warning = notes["baseline_clean"]["warning"]
    warnings = [f"Baseline {baseline}: {warning}"] if warning else []
    return Section(f"Beside {baseline}", findings, blocks, advice, warnings)


def _changed(relations: pd.DataFrame, more: str, less: str, caption: str) -> list[Block]:
    net = relations[more] - relations[less]
    rows = relations.loc[net[net > 0].nlargest(_MOST_ROWS).index]
    table = {
        "Relation": rows["relation"],
        "Baseline": (rows["baseline_failures"] / rows["pairs"]).map(percent),
        "Now": (rows["failures"] / rows["pairs"]).map(percent),
        "New": rows["new"],
        "Fixed": rows["fixed"],
    }
    return [Table(pd.DataFrame(table), caption)] if len(rows) else []
