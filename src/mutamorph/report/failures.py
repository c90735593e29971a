"""The verdict on a subject: how often its answers change, under what, and for which inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mutamorph.report.blocks import Bars, Block, Rate, Table, Text, Tile, Verdict
from mutamorph.report.gallery import failing_pairs, relation_examples
from mutamorph.report.groups import groups_of
from mutamorph.report.intervals import mean_share, proportion
from mutamorph.report.words import clip, count, percent, span, with_interval
from mutamorph.tables import read_notes, read_table

_MOST_BARS, _MOST_ROWS = 5, 10
_FEW_SOURCES = 100


def section(folder: Path) -> Verdict:
    study = _Study(folder)
    gallery = folder / "work" / "gallery.parquet"
    blocks = [Text(study.method()), *relation_examples(gallery), *study.details()]
    if changes := read_notes(gallery)["changes"]:
        rows = pd.DataFrame(changes, columns=["Change of answer", "Inputs"])
        blocks.append(Table(rows, "The commonest changes, at each input's shortest failure."))
    if study.notes["modality"] == "image":
        blocks.append(Text(study.closer_look()))
    return Verdict(
        "Failures",
        study.findings(),
        blocks,
        study.advice(),
        study.notes["warnings"],
        study.tiles(),
        study.worst(),
        failing_pairs(gallery, int(study.relations["failures"].sum())),
    )


def clean_score(clean: dict[str, Any]) -> str:
    return percent(clean["value"]) if clean["metric"] == "accuracy" else f"{clean['value']:.3g}"


class _Study:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.notes = read_notes(folder / "sources.parquet")
        self.sources = read_table(folder / "sources.parquet")
        self.relations = read_table(folder / "relations.parquet").sort_values(
            "failures", ascending=False, kind="stable"
        )
        self.singles = self.relations[self.relations["strength"] == 1]
        self.shares = self.sources["failures"] / len(self.relations)
        self.overall = mean_share(self.shares.to_numpy())
        self.failing = int((self.shares > 0).sum())
        self.fragile = proportion(self.failing, len(self.sources))
        self.valid = int(self.relations["valid"].sum())
        self.pairs = int(self.relations["pairs"].sum())
        groups, self.group_kind = groups_of(self.sources, self.notes)
        by_group = pd.Series(self.shares.to_numpy()[groups.index]).groupby(groups.to_numpy())
        rates = [
            (f"{clip(g, 80)} ({count(len(s), 'input')})", mean_share(s.to_numpy()))
            for g, s in by_group
        ]
        # By the lower end, or a class of one unlucky input would always lead.
        self.groups = sorted(rates, key=lambda item: -item[1].low)

    def findings(self) -> list[str]:
        clean, inputs = self.notes["clean"], count(len(self.sources), "input")
        opening = "There are no labels, so clean accuracy is unknown."
        if clean["labelled"]:
            opening = f"Clean {clean['metric']} is {clean_score(clean)}."
        if not self.valid:
            return [f"{opening} The validator rejected every follow-up, so nothing was tested."]
        followups = count(self.pairs, "follow-up")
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
            f"{opening} A {change} for {self.failing:,} of the {inputs}.",
            f"Of {followups}, {with_interval(self.overall)} fail. The worst relation is "
            f"{worst['relation']}, at {percent(worst['failure_rate'])}.",
        ]

    def tiles(self) -> list[Tile]:
        clean = self.notes["clean"]
        first = Tile("Clean accuracy", "unknown", "The inputs have no labels.")
        if labelled := clean["labelled"]:
            detail = f"on {count(labelled, 'labelled input')}"
            if clean["metric"] == "accuracy":
                rate = proportion(round(clean["value"] * labelled), labelled)
                detail = f"95% CI {span(rate)}" + f", {detail}" * (labelled < len(self.sources))
            first = Tile(f"Clean {clean['metric']}", clean_score(clean), detail)
        checked = "Only these can count as failures."
        return [
            first,
            Tile(
                "Follow-ups that fail", percent(self.overall.value), f"95% CI {span(self.overall)}"
            ),
            Tile(
                "Inputs that ever fail", percent(self.fragile.value), f"95% CI {span(self.fragile)}"
            ),
            Tile("Valid follow-ups", percent(self.valid / self.pairs), checked)
            if self.notes["threshold"] is not None
            else Tile("Valid follow-ups", "unchecked", "Every follow-up counts as valid."),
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
        ranges = self.notes["task"] == "regression"
        return [
            Bars(
                "Worst relations",
                self._rates(relations),
                f"Share of inputs that fail, for {among}.",
            ),
            Bars(
                "Worst ranges" if ranges else "Worst classes",
                groups,
                f"Share of follow-ups that fail, by {self.group_kind}.",
            ),
        ]

    def advice(self) -> list[str]:
        if self.notes["clean"]["warning"]:
            return ["Settle the warning first: a model that guesses makes these rates meaningless."]
        if not self.valid:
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
        if self.notes["task"] == "regression":
            limits = " / ".join(f"{value:.4g}" for value in np.atleast_1d(self.notes["tolerance"]))
            change += f" within {limits} (`tolerance`)"
        return (
            f"Each of {count(len(self.sources), 'input')} (the sources) was changed by "
            f"{count(len(self.relations), 'relation')}, which gave {self.pairs:,} follow-ups and "
            f"took {self.notes['passes']:,} model passes. A follow-up fails if it is valid and "
            f"{change}; no label is involved. Follow-ups of one "
            "source fail together, so the intervals count sources, not pairs. "
            f"`results/{self.name}/failures.parquet` lists every failure."
        )

    def closer_look(self) -> str:
        target = f"results/{self.name}/followups/{self.relations['relation'].iloc[0]}"
        check = " `mutamorph run human_check` exports a sample on which to check the validator."
        export = f"`mutamorph run {target}` writes that relation's follow-ups as PNG files."
        return export + check * self.notes["validated"]

    def details(self) -> list[Block]:
        if not self.failing:
            return []
        blocks: list[Block] = []
        if 0 < len(self.singles) < len(self.relations):
            rates = self._rates(self.singles.head(2 * _MOST_ROWS))
            blocks.append(Bars("Each relation alone", rates, "Share of inputs that fail."))
        rows = self.relations.head(_MOST_ROWS)
        table = {
            "Relation": rows["relation"],
            "Valid": rows["valid"],
            "Failures": rows["failures"],
            "Failure rate": rows["failure_rate"].map(percent),
            "95% CI": [span(rate) for _, rate in self._rates(rows)],
            "Fault types": rows["fault_types"],
        }
        caption = f"The relations that fail most; `results/{self.name}/relations.parquet` has all."
        return [*blocks, Table(pd.DataFrame(table), caption)]

    def _rates(self, relations: pd.DataFrame) -> list[tuple[str, Rate]]:
        rows = relations[["relation", "failures", "pairs"]].itertuples(index=False)
        return [(name, proportion(failures, pairs)) for name, failures, pairs in rows]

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
                f"`results/{self.name}/sources.parquet` names them."
            ]
        labelled = self.sources.dropna(subset="label")
        if self.notes["task"] != "classification":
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
