"""The report on a subject: how often its answers change, under what, and for which inputs.

It calls a follow-up a copy, and a relation a change, as its reader has not read the manual.
"""

from typing import Any

import numpy as np
import pandas as pd

from mutamorph.core.intervals import Rate, pooled_share, proportion
from mutamorph.core.words import clean_score, count, listed, percent, span, with_interval
from mutamorph.data.modalities import MODALITIES
from mutamorph.report.blocks import Bars, Block, Home, Overview, Table, Text, Tile
from mutamorph.report.gallery import failing_pairs, relation_examples
from mutamorph.report.wording import as_written, change_words, families, value_text
from mutamorph.stages.failures.advice import advise
from mutamorph.stages.failures.object_blocks import (
    failure_rule,
    object_findings,
    object_weaknesses,
    quality_table,
)
from mutamorph.stages.failures.reach import Reach
from mutamorph.stages.failures.result import CONFIDENT, Failures
from mutamorph.stages.failures.weak_groups import weak_groups

_MOST_BARS, _MOST_ROWS, _MOST_COLUMNS = 5, 10, 4
_FEW = 300


def section(found: Failures, home: Home) -> Overview:
    summary, reach = _Summary(found, home), Reach(found, home.limits)
    blocks: list[Block] = [Text(text) for text in summary.method()]
    blocks += [summary.parameters(), *(relation_examples(found.gallery) if found.gallery else [])]
    blocks += summary.details()
    if found.gallery and (changes := found.gallery.notes["changes"]):
        rows = pd.DataFrame(changes, columns=["Change of answer", "Inputs"])
        blocks.append(Table(rows, "How answers change most often, counting each input once."))
    if home.is_stored and MODALITIES[found.notes["modality"]].has_pixels:
        blocks.append(Text(summary.closer_look()))
    is_spatial = summary.task.is_spatial
    by_group = object_weaknesses(found) if is_spatial else _by_value(found)
    weaknesses = [summary.worst_changes(), summary.weak_inputs(), *by_group]
    findings = summary.findings() + (object_findings(found) if is_spatial else [])
    advice, remedy = advise(found, home)
    return Overview(
        "What was tested",
        [*findings, *reach.findings(), *summary.weak_finding() * bool(found.gallery)],
        blocks,
        advice,
        found.notes["warnings"],
        summary.tiles(),
        reach.blocks() + (quality_table(found) if is_spatial else []),
        remedy,
        weaknesses if summary.failures else [],
        failing_pairs(found.gallery, summary.failures),
    )


class _Summary:
    def __init__(self, found: Failures, home: Home) -> None:
        self.home, self.notes, self.task = home, found.notes, found.criteria.task
        self.use = found.criteria.relations.use or []
        self.sources, relations = found.sources.frame, found.relations.frame
        self.relations = relations.assign(
            rate=(relations["failures"] / relations["tested"]).fillna(0)
        ).sort_values("rate", ascending=False, kind="stable")
        self.overall = pooled_share(*(self.sources[c].to_numpy() for c in ("failures", "tested")))
        self.failing = int((self.sources["failures"] > 0).sum())
        self.fragile = proportion(self.failing, (self.sources["tested"] > 0).sum())
        self.failures, self.tested, self.changed, self.pairs = (
            int(relations[column].sum()) for column in ("failures", "tested", "changed", "pairs")
        )
        has_confidence = "confidence" in self.sources and self.sources["confidence"].notna().any()
        if self.task.is_spatial:
            has_confidence = self.sources["prediction"].map(lambda one: len(one["scores"])).any()
        self._rule = failure_rule(found) if self.task.is_spatial else None
        self.confident = int(self.sources["confident"].sum()) if has_confidence else None
        self.traits, self.weak = _weak(found)

    def findings(self) -> list[str]:
        clean, inputs = self.notes["clean"], count(len(self.sources), "input")
        score = "There are no labels, so accuracy is unknown."
        if clean["labelled"]:
            score = f"On the original inputs, {clean['metric']} is {clean_score(clean)}."
        expects = any(relation.expect for relation in self.use)
        done = f"Each input was changed in {count(len(self.relations), 'way')}"
        if not self.tested:
            cause = "Every copy was too distorted to count" if self.changed else "No input changed"
            return [f"{cause}, so nothing was tested.", f"{done}.", score]
        done += f". Such a copy fails if it gets {'an unexpected' if expects else 'another'} answer"
        done += "." if expects else " than its original."
        if not self.failing:
            bound = f"Up to {percent(self.fragile.high)} of similar inputs still could fail."
            headline = f"None of the {inputs} fails, in {self.tested:,} changed copies."
            return [headline, f"{done} {bound}", score]
        headline = f"A change causes a failure on {self.failing:,} of {inputs}."
        rate = f"Of {self.tested:,} tested copies, {percent(self.overall.value)} fail"
        if self.confident is not None:
            ties = count(self.failures - self.confident, "near tie")
            rate += f": {count(self.confident, 'confident failure')} and {ties}"
            sure = (self.sources["confident"] > 0).sum()
            headline = f"A change causes a confident failure on {sure:,} of {inputs}."
            if not sure:
                headline = f"{self.failing:,} of {inputs} fail, and only in near ties."
        return [headline, done, f"{rate}.", score]

    def weak_finding(self) -> list[str]:
        names = [f"{g['group']} ({percent(g['rate']['value'])})" for g in self.weak]
        return [f"These inputs fail clearly more often: {listed(names)}."] if self.weak else []

    def tiles(self) -> list[Tile]:
        clean = self.notes["clean"]
        tiles = [Tile("Accuracy", "unknown", "The inputs have no labels.")]
        if labelled := clean["labelled"]:
            detail, metric = f"On {count(labelled, 'original')}.", clean["metric"]
            if metric == "accuracy":
                rate = proportion(round(clean["value"] * labelled), labelled)
                detail = f"{detail} " * (labelled < len(self.sources)) + _likely(rate)
                metric = "accuracy on originals"
            tiles = [
                Tile(
                    metric.capitalize() if metric.islower() else metric, clean_score(clean), detail
                )
            ]
        if not self.tested:
            return [*tiles, Tile("Copies that fail", "unknown", "None was tested.")]
        tiles.append(Tile("Copies that fail", percent(self.overall.value), _likely(self.overall)))
        if self.confident is None:
            ever = Tile("Inputs that ever fail", percent(self.fragile.value), _likely(self.fragile))
            rest = "The others were unchanged, or too distorted." * (self.tested < self.pairs)
            return [*tiles, ever, Tile("Copies tested", percent(self.tested / self.pairs), rest)]
        sure, ties = f"{CONFIDENT:.0%} sure", self.failures - self.confident
        return [
            *tiles,
            Tile(
                "Confident failures",
                f"{self.confident:,}",
                f"At least {sure}, before or after.",
            ),
            Tile("Near ties", f"{ties:,}", "Failures where it was less sure."),
        ]

    def worst_changes(self) -> Bars:
        # Levels of one ladder, and the worst composites, are mostly one another's variations.
        failing = self.relations[self.relations["failures"] > 0]
        failing = failing[~failing["relation"].str.replace(r"@\d+", "", regex=True).duplicated()]
        singles = failing[failing["strength"] == 1].index[:2]
        others = failing.index.drop(singles)[: _MOST_BARS - len(singles)]
        rates = self._rates(failing[failing.index.isin([*singles, *others])])
        return Bars("The worst changes", rates, "Share of copies that fail, with 95% intervals.")

    def weak_inputs(self) -> Block:
        looked = f"Inputs were grouped by {listed(self.traits, 6)}"
        if not self.weak:
            few = " With so few, only a stark difference would show." * (len(self.sources) < _FEW)
            return Text(f"No group was shown to fail more often than the rest. {looked}.{few}")
        rates = [
            (f"{group['group']} ({count(group['inputs'], 'input')})", Rate(**group["rate"]))
            for group in self.weak
        ]
        return Bars(
            "Inputs that fail more often",
            [*rates, ("all inputs", self.overall)],
            f"{looked}. These groups were found on one half, and confirmed on the other.",
        )

    def method(self) -> list[str]:
        match = "its answer is not its original's, or what `expect` makes of that"
        if not any(relation.expect for relation in self.use):
            match = "its answer is not its original's"
        if not self.task.has_classes:
            limits = " / ".join(f"{value:.4g}" for value in np.atleast_1d(self.notes["tolerance"]))
            match += f", within {limits} (`tolerance`)"
        match, same = self._rule or match, " or held no object to check" * bool(self._rule)
        inputs, ways = count(len(self.sources), "input"), count(len(self.relations), "way")
        return [
            f"Each of {inputs} was changed in {ways}, which gave {self.pairs:,} copies and took "
            f"{self.notes['passes']:,} model passes. {self.pairs - self.changed:,} copies came out "
            f"the same as their original{same}, and {self.changed - self.tested:,} were too "
            f"distorted to count. The other {self.tested:,} were tested. A copy fails if {match}; "
            f"no label is involved. {with_interval(self.overall)} fail, on {self.failing:,} "
            "inputs. Copies of one input fail together, so the intervals count inputs.",
            f"Every failure is in {self.home.at('failures.parquet', 'failures')}. The tables and "
            "the manual call an input a source, a change a relation and a copy a follow-up. A "
            "validator decides which copies are valid, that is, not too distorted.",
        ]

    def parameters(self) -> Table:
        rows = [
            (name, "; ".join(f"{key} {_listed(own)}" for key, own in as_written(levels).items()))
            for name, levels in families(self.use).items()
        ]
        return Table(
            pd.DataFrame(rows, columns=["Change", "Parameters"]),
            "The changes, and their parameters.",
        )

    def closer_look(self) -> str:
        target = f"results/{self.home.name}/followups/{self.relations['relation'].iloc[0]}"
        check = " `mutamorph run human_check` exports a sample on which to check the validator."
        export = f"`mutamorph run {target}` writes the copies of that change as PNG files."
        export += (
            f" `mutamorph run results/{self.home.name}/failing_cases` writes the failures as a "
            "regression set, which must not be trained on."
        )
        return export + check * self.notes["validated"]

    def details(self) -> list[Block]:
        if not self.failing:
            return []
        blocks: list[Block] = []
        singles = self.relations[self.relations["strength"] == 1]
        if 0 < len(singles) < len(self.relations):
            rates = self._rates(singles.head(2 * _MOST_ROWS))
            blocks.append(Bars("Each change alone", rates, "Share of copies that fail."))
        rows = self.relations.head(_MOST_ROWS)
        table = {"Change": [change_words(name, self.use) for name in rows["relation"]]}
        table |= {"Tested": rows["tested"], "Failures": rows["failures"]}
        table |= {} if self.confident is None else {"Confident": rows["confident"]}
        table["Failure rate"] = rows["rate"].map(percent)
        table["95% interval"] = [span(rate) for _, rate in self._rates(rows)]
        caption = f"The worst changes; {self.home.at('relations.parquet', 'relations')} has all."
        return [*blocks, Table(pd.DataFrame(table), caption)]

    def _rates(self, relations: pd.DataFrame) -> list[tuple[str, Rate]]:
        rows = relations[["relation", "failures", "tested"]].itertuples(index=False)
        return [(change_words(name, self.use), proportion(*counts)) for name, *counts in rows]


def _weak(found: Failures) -> tuple[list[str], list[dict[str, Any]]]:
    """What the inputs were grouped by, and the weak groups. Only the gallery saw the inputs."""
    if found.gallery and "weak" in (notes := found.gallery.notes):
        return notes["traits"], notes["weak"]
    groups, kind = found.groups()
    return [kind], weak_groups(found.sources.frame, {kind: groups}, 0)


def _by_value(found: Failures) -> list[Block]:
    """For the worst changes of one column, the failures by the value that it had."""
    if found.groups_table is None or found.groups_table.frame.empty:
        return []
    rows, use = found.groups_table.frame, found.criteria.relations.use or []
    failures = rows.groupby("relation")["failures"].sum().sort_values(ascending=False)
    worst = failures[(failures > 0) & ~failures.index.str.split("@").str[0].duplicated()]
    blocks: list[Block] = []
    for name in worst.index[:_MOST_COLUMNS]:
        own = rows[rows["relation"] == name].nlargest(_MOST_ROWS, "tested").sort_index()
        rates = [
            (f"{row.group} ({count(row.tested, 'input')})", Rate(row.rate, row.low, row.high))
            for row in own.itertuples()
        ]
        title = f"{change_words(name, use)}, by the original {own['column'].iloc[0]}"
        blocks.append(Bars(title, rates, "Share of copies that fail."))
    return blocks


def _likely(rate: Rate) -> str:
    return f"95% interval: {span(rate)}."


def _listed(value: Any) -> str:
    return ", ".join(map(value_text, value)) if isinstance(value, list) else value_text(value)
