"""The report's section on a subject's model beside a baseline."""

import pandas as pd

from mutamorph.core.intervals import pooled_share
from mutamorph.core.words import clean_score, count, percent, with_interval
from mutamorph.relations.kinds import Relation
from mutamorph.report.blocks import Block, Home, Section, Table, Text
from mutamorph.report.gallery import failing_pairs
from mutamorph.report.wording import change_words
from mutamorph.stages.compare.result import Comparison

_MOST_ROWS = 8
_VERDICTS = {"better": "better", "worse": "worse", "unclear": "not clearly better or worse"}


def section(compared: Comparison, home: Home) -> Section:
    baseline, notes, sources = compared.baseline, compared.notes, compared.sources.frame
    tested = compared.own.sources.frame["tested"].to_numpy()
    relations = compared.relations.frame.assign(tested=compared.own.relations.frame["tested"])
    new, fixed = int(sources["new"].sum()), int(sources["fixed"].sum())
    failures = [sources[column].to_numpy() for column in ("baseline_failures", "failures")]
    before = pooled_share(failures[0], sources.get("baseline_tested", tested))
    after = pooled_share(failures[1], tested)
    findings = [
        f"Beside {baseline}, the model is {_VERDICTS[notes['verdict']]}: {notes['reason']}. "
        f"{percent(after.value)} of tested copies fail against {percent(before.value)}, with "
        f"{count(new, 'new failure')} and {fixed:,} fixed."
    ]
    models = pd.DataFrame({"Model": [baseline, home.name]})
    if notes["clean"]["labelled"]:
        scores = [clean_score(notes[key]) for key in ("baseline_clean", "clean")]
        metric = notes["clean"]["metric"]
        models[f"Original inputs: {metric}"] = scores
        findings[0] += f" On the original inputs, {metric} is {scores[1]} against {scores[0]}."
    models["Copies that fail"] = [with_interval(before), with_interval(after)]
    models["Inputs that ever fail"] = [(counts > 0).sum() for counts in failures]
    findings.append(
        f"It fails more often on {count((failures[1] > failures[0]).sum(), 'input')}, and less "
        f"often on {(failures[1] < failures[0]).sum():,}."
    )
    use = compared.own.criteria.relations.use or []
    blocks: list[Block] = [
        Text(
            f"Both models saw the same changed copies. A failure is new if {baseline} passes that "
            f"pair, and fixed if only {baseline} fails it. A model that is wrong in the same way "
            "on both sides passes. The verdict comes from paired tests over the inputs. Every "
            f"change is in {home.at(f'baselines/{baseline}/relations.csv', 'relations')}."
        ),
        Table(models, "Side by side."),
        *_changed(relations, use, "new", "fixed", "The changes under which it worsened most."),
        *_changed(relations, use, "fixed", "new", "The changes under which it improved most."),
    ]
    if gallery := failing_pairs(compared.gallery, new):
        blocks += [Text(f"The new failures, on which {baseline} was consistent:"), gallery]
    advice = [f"Look at the new failures before this model replaces {baseline}."] * bool(new)
    return Section(f"Beside {baseline}", findings, blocks, advice, compared.warnings)


def _changed(
    relations: pd.DataFrame, use: list[Relation], more: str, less: str, caption: str
) -> list[Block]:
    net = relations[more] - relations[less]
    rows = relations.loc[net[net > 0].nlargest(_MOST_ROWS).index]
    table = {
        "Change": [change_words(name, use) for name in rows["relation"]],
        "Baseline": (rows["baseline_failures"] / rows.get("baseline_tested", rows["tested"])).map(
            percent
        ),
        "Now": (rows["failures"] / rows["tested"]).map(percent),
        "New": rows["new"],
        "Fixed": rows["fixed"],
        "Verdict": rows.get("verdict", ""),
    }
    return [Table(pd.DataFrame(table), caption)] if len(rows) else []
