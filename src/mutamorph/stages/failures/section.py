"""The verdict on a subject: how often its answers change, under what, and for which inputs."""

import numpy as np
import pandas as pd

from mutamorph.core.errors import some
from mutamorph.core.intervals import Rate, pooled_share, proportion
from mutamorph.core.words import clean_score, clip, count, percent, span, with_interval
from mutamorph.data.modalities import MODALITIES
from mutamorph.report.blocks import Bars, Block, Home, Overview, Table, Text, Tile
from mutamorph.report.gallery import failing_pairs, relation_examples
from mutamorph.stages.failures.result import Failures

_MOST_BARS, _MOST_ROWS = 5, 10
_FEW_SOURCES = 100


def section(found: Failures, home: Home) -> Overview:
    summary = _Summary(found, home)
    blocks: list[Block] = [Text(summary.method())]
    blocks += [*(relation_examples(found.gallery) if found.gallery else []), *summary.details()]
    if found.gallery and (changes := found.gallery.notes["changes"]):
        rows = pd.DataFrame(changes, columns=["Change of answer", "Inputs"])
        blocks.append(Table(rows, "The commonest changes, at each input's shortest failure."))
    if home.is_stored and MODALITIES[found.notes["modality"]].has_pixels:
        blocks.append(Text(summary.closer_look()))
    return Overview(
        "Failures",
        [*summary.findings(), *_operating_range(found)],
        blocks,
        summary.advice(),
        found.notes["warnings"],
        summary.tiles(),
        summary.worst(),
        failing_pairs(found.gallery, int(summary.relations["failures"].sum())),
    )


class _Summary:
    def __init__(self, found: Failures, home: Home) -> None:
        self.home, self.notes, self.task = home, found.notes, found.criteria.task
        self.sources, relations = found.sources.frame, found.relations.frame
        self.relations = relations.assign(
            rate=(relations["failures"] / relations["tested"]).fillna(0)
        ).sort_values("rate", ascending=False, kind="stable")
        self.singles = self.relations[self.relations["strength"] == 1]
        self.overall = _pooled(self.sources)
        self.failing = int((self.sources["failures"] > 0).sum())
        self.fragile = proportion(self.failing, (self.sources["tested"] > 0).sum())
        self.tested, self.changed, self.pairs = (
            int(relations[column].sum()) for column in ("tested", "changed", "pairs")
        )
        groups, self.group_kind = found.groups()
        rates = [
            (f"{clip(name, 80)} ({count(len(members), 'input')})", _pooled(members))
            for name, members in self.sources.loc[groups.index].groupby(groups.to_numpy())
        ]
        # By the lower end, or a class of one unlucky input would always lead.
        self.groups = sorted(rates, key=lambda item: -item[1].low)

    def findings(self) -> list[str]:
        clean, inputs = self.notes["clean"], count(len(self.sources), "input")
        opening = "There are no labels, so clean accuracy is unknown."
        if clean["labelled"]:
            opening = f"Clean {clean['metric']} is {clean_score(clean)}."
        if not self.tested:
            cause = "The validator rejected every follow-up" if self.changed else "No input changed"
            return [f"{opening} {cause}, so nothing was tested."]
        followups = count(self.tested, "tested follow-up")
        expects = any(relation["expect"] for relation in self.notes["relations"]["use"])
        change = f"small change {'gets an unexpected' if expects else 'alters the'} answer"
        if not self.failing:
            return [
                f"{opening} No {change} for any of the {inputs}.",
                f"None of {followups} failed. Up to {percent(self.fragile.high)} of similar "
                "inputs still could (95% confidence).",
            ]
        worst = self.relations.iloc[0]
        return [
            f"{opening} A {change} for {self.failing:,} of the {inputs}.{self._confident()}",
            f"Of {followups}, {with_interval(self.overall)} fail. The worst relation is "
            f"{worst['relation']}, at {percent(worst['rate'])}.",
        ]

    def _confident(self) -> str:
        if "confidence" not in self.sources or self.sources["confidence"].isna().all():
            return ""
        sure, failures = (int(self.sources[key].sum()) for key in ("confident", "failures"))
        return f" {count(sure, 'failure')} of {failures:,} are confident; the rest are near ties."

    def tiles(self) -> list[Tile]:
        clean = self.notes["clean"]
        first = Tile("Clean accuracy", "unknown", "The inputs have no labels.")
        if labelled := clean["labelled"]:
            detail = f"on {count(labelled, 'labelled input')}"
            if clean["metric"] == "accuracy":
                rate = proportion(round(clean["value"] * labelled), labelled)
                detail = f"95% CI {span(rate)}" + f", {detail}" * (labelled < len(self.sources))
            first = Tile(f"Clean {clean['metric']}", clean_score(clean), detail)
        kept = "Changed, and valid." if self.notes["threshold"] is not None else "All that changed."
        return [
            first,
            Tile(
                "Follow-ups that fail", percent(self.overall.value), f"95% CI {span(self.overall)}"
            ),
            Tile(
                "Inputs that ever fail", percent(self.fragile.value), f"95% CI {span(self.fragile)}"
            ),
            Tile("Follow-ups tested", percent(self.tested / self.pairs), kept),
        ]

    def worst(self) -> list[Bars]:
        if not self.failing:
            return []
        # The worst composites are mostly one another's variations, so single relations get room.
        failing = self.relations[self.relations["failures"] > 0]
        singles = failing[failing["strength"] == 1].index[:2]
        others = failing.index.drop(singles)[: _MOST_BARS - len(singles)]
        relations = failing[failing.index.isin([*singles, *others])]
        among = f"the worst of {count(len(self.relations), 'relation')}"
        if not relations.index.equals(failing.index[:_MOST_BARS]):
            among += " and the worst single ones"
        groups = [(name, rate) for name, rate in self.groups if rate.value][:_MOST_BARS]
        groups.sort(key=lambda item: -item[1].value)
        return [
            Bars(
                "Worst relations",
                self._rates(relations),
                f"Share of tested inputs that fail, for {among}.",
            ),
            Bars(
                "Worst classes" if self.task.has_classes else "Worst ranges",
                groups,
                f"Share of follow-ups that fail, by {self.group_kind}.",
            ),
        ]

    def advice(self) -> list[str]:
        if self.notes["clean"]["warning"]:
            return ["Settle the warning first: a model that guesses makes these rates meaningless."]
        if not self.changed:
            return ["Use stronger parameters, or relations that apply to these inputs."]
        if not self.tested:
            return ["Use milder relations, or give the validator images like these to learn from."]
        if not self.failing:
            advice = ["Test harder: raise `relations.strength`, or the relations' parameters."]
        else:
            advice = [self._training_advice(), *self._label_advice()]
        if len(self.sources) < _FEW_SOURCES:
            advice.append("Add inputs: with so few, the intervals are wide.")
        return advice

    def method(self) -> str:
        change = "its answer does not match its source's"
        if not self.task.has_classes:
            limits = " / ".join(f"{value:.4g}" for value in np.atleast_1d(self.notes["tolerance"]))
            change += f" within {limits} (`tolerance`)"
        return (
            f"Each of {count(len(self.sources), 'input')} (the sources) was changed by "
            f"{count(len(self.relations), 'relation')}, which gave {self.pairs:,} follow-ups and "
            f"took {self.notes['passes']:,} model passes. A follow-up is tested if it is valid and "
            f"differs from its source. It fails if {change}; no label is involved. Follow-ups of "
            "one source fail together, so the intervals count sources, not pairs. "
            f"Every failure is in {self.home.at('failures.parquet', 'failures')}."
        )

    def closer_look(self) -> str:
        target = f"results/{self.home.name}/followups/{self.relations['relation'].iloc[0]}"
        check = " `mutamorph run human_check` exports a sample on which to check the validator."
        export = f"`mutamorph run {target}` writes that relation's follow-ups as PNG files."
        return export + check * self.notes["validated"]

    def details(self) -> list[Block]:
        if not self.failing:
            return []
        blocks: list[Block] = []
        if 0 < len(self.singles) < len(self.relations):
            rates = self._rates(self.singles.head(2 * _MOST_ROWS))
            blocks.append(Bars("Each relation alone", rates, "Share of tested inputs that fail."))
        rows = self.relations.head(_MOST_ROWS)
        table = {
            "Relation": rows["relation"],
            "Tested": rows["tested"],
            "Failures": rows["failures"],
            "Failure rate": rows["rate"].map(percent),
            "95% CI": [span(rate) for _, rate in self._rates(rows)],
            "Fault types": rows["fault_types"],
        }
        caption = f"The worst relations; {self.home.at('relations.parquet', 'relations')} has all."
        return [*blocks, Table(pd.DataFrame(table), caption)]

    def _rates(self, relations: pd.DataFrame) -> list[tuple[str, Rate]]:
        rows = relations[["relation", "failures", "tested"]].itertuples(index=False)
        return [(name, proportion(failures, tested)) for name, failures, tested in rows]

    def _training_advice(self) -> str:
        failures = self.singles["failures"]
        harmful = self.singles[failures > failures.max() / 4]["relation"].head(2)
        names = " and ".join(harmful) or self.relations["relation"].iloc[0]
        return (
            f"If inputs like those in the gallery can occur in use, train with {names} as "
            "augmentation. Then name today's model in `review.baselines` to see what is fixed."
        )

    def _label_advice(self) -> list[str]:
        if not self.notes["clean"]["labelled"]:
            return [
                f"Label the {count(self.failing, 'input')} with a failure first: "
                f"{self.home.at('sources.parquet', 'sources')} names them."
            ]
        labelled = self.sources.dropna(subset="label")
        if not self.task.is_exclusive:
            return []
        wrong = labelled["label"] != labelled["prediction"]
        fails = labelled["failures"] > 0
        if fails.all() or not fails.any():
            return []
        among, others = (proportion(wrong[part].sum(), part.sum()) for part in (fails, ~fails))
        if among.low <= others.high:
            return []
        return [
            "Distrust an answer that a small change alters: on such inputs the model is wrong "
            f"{percent(among.value)} of the time, and on the others {percent(others.value)}."
        ]


def _operating_range(found: Failures) -> list[str]:
    if found.limits is None or (limits := found.limits.frame).empty:
        return []
    safe, unsafe = limits[limits["safe_level"] > 0], limits[limits["safe_level"] == 0]
    held = some((f"{row.family} to {row.safe_text}" for row in safe.itertuples()), 15)
    sentences = [f"At 95% confidence it holds under {held}."] * bool(len(safe))
    if len(unsafe):
        sentences.append(f"No level of {some(unsafe['family'], 15)} is shown to be safe.")
    if len(unclear := limits[limits["stopped_by"] == "too few inputs"]):
        sentences.append(f"With more inputs, {some(unclear['family'])} might prove safe further.")
    return [" ".join(sentences)]


def _pooled(sources: pd.DataFrame) -> Rate:
    return pooled_share(sources["failures"].to_numpy(), sources["tested"].to_numpy())
