"""The report on ladders: how far the model can be pushed."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mutamorph.core.gate import CheckConfig
from mutamorph.core.intervals import Rate, upper_bound
from mutamorph.core.words import count, listed, percent
from mutamorph.relations.kinds import Relation
from mutamorph.report.blocks import Block, Curve, Curves, Point, Table
from mutamorph.report.wording import amount, families, value_text
from mutamorph.stages.failures.corruptions import accuracy_by_severity
from mutamorph.stages.failures.limits import USUAL_LIMIT, find_limits
from mutamorph.stages.failures.result import Failures

_MOST_CURVES = 40
_STOPS = {
    "failures": "Over the limit at {}",
    "too few inputs": "Too few inputs to tell at {}",
    "validator": "Most copies too distorted at {}",
    "no skill": "Not judged: see the warning",
    "not tested": "Not tested at {}",
}


class Reach:
    """The safe levels at the reader's limits, with the weakest ladder first."""

    def __init__(self, found: Failures, limits: CheckConfig) -> None:
        self._found, self._limits = found, limits
        self._levels = families(found.criteria.relations.use or [])
        self._rows = found.relations.frame.set_index("relation")
        drawn = [(row, self._curve(row)) for row in find_limits(found, limits).frame.itertuples()]
        self._drawn = sorted(drawn, key=_weakness)

    def findings(self) -> list[str]:
        rows = [row for row, _ in self._drawn]
        held = [f"{row.family} to {self._safe(row)}" for row in rows if row.safe_level]
        unclear = [row.family for row in rows if row.stopped_by == "too few inputs"]
        unsafe = [row.family for row in rows if not row.safe_level and row.family not in unclear]
        sentences = [
            text.format(listed(names))
            for text, names in (
                ("At 95% confidence it holds under {}.", held),
                ("No level of {} is shown to be safe.", unsafe),
                ("There are too few inputs to tell just how far it holds under {}.", unclear),
            )
            if names
        ]
        if (error := self._found.relations.notes.get("mce")) is not None:
            sentences.append(f"On ImageNet-C's corruptions its mCE is {100 * error:.1f}.")
        return sentences

    def blocks(self) -> list[Block]:
        if not self._drawn:
            return []
        curves = [curve for _, curve in self._drawn]
        limits = {point.limit for curve in curves for point in curve.points}
        limit = f"the limit of {100 * min(limits):g}%" if len(limits) == 1 else "its limit"
        caption = (
            "Each curve is the share of copies that fail as one change gets stronger. The model "
            f"holds for as long as the band (95% confidence) stays under {limit} (dashed)."
        )
        if not self._limits.failure_limits:
            caption += " That limit is only a default."
        if rest := len(curves[_MOST_CURVES:]):
            caption += f" {count(rest, 'more change')} held further."
        return [Curves("How far it can be pushed", curves[:_MOST_CURVES], caption), *self._table()]

    def _safe(self, row: Any) -> str:
        return next(_amount(one) for one in self._levels[row.family] if one.level == row.safe_level)

    def _curve(self, row: Any) -> Curve:
        levels = self._levels[row.family]
        curve = Curve(row.family, row.parameter, [self._point(one, row) for one in levels], "")
        if pd.isna(row.stopped_by):
            return replace(curve, verdict="Holds throughout")
        # The climb passes over a level that changes nothing.
        above = [one for one in levels if one.level > row.safe_level]
        stop = next((o for o in above if self._rows["changed"].get(o.name, 1)), above[0])
        stopped = _STOPS[row.stopped_by].format(_amount(stop))
        if not row.safe_level:
            # Doubt about a mild level must not hide that a harsher one clearly fails.
            points = zip(levels, curve.points, strict=True)
            over = [level for level, at in points if at.rate and at.rate.low > at.limit]
            if over and row.stopped_by == "too few inputs":
                verdict = _STOPS["failures"].format(_amount(over[0]))
                return replace(curve, verdict=verdict, doubt=stopped)
            return replace(curve, verdict=stopped)
        doubt = stopped * (row.stopped_by != "failures")
        ends = [levels[0].value, levels[-1].value]
        way = (
            "down" if all(type(end) in (int, float) for end in ends) and ends[0] > ends[1] else "up"
        )
        return replace(curve, verdict=f"Holds {way} to {self._safe(row)}", doubt=doubt)

    def _point(self, level: Relation, ladder: Any) -> Point:
        _, limit = self._limits.failure_limit(level.name) or ("", USUAL_LIMIT)
        rate = None
        if tested := self._rows["tested"].get(level.name, 0):
            # Each edge is the one-sided bound that decides a safe level.
            failures = self._rows["failures"][level.name]
            low, high = 1 - upper_bound(tested - failures, tested), upper_bound(failures, tested)
            rate = Rate(failures / tested, low, high)
        return Point(value_text(level.value), rate, limit, level.level <= ladder.safe_level)

    def _table(self) -> list[Block]:
        accuracies = accuracy_by_severity(self._rows, self._found.criteria.relations)
        if accuracies.empty or self._found.criteria.task.is_spatial:
            return []
        rows = pd.concat([accuracies.mean().to_frame("Mean").T, accuracies])
        rows = rows.assign(Mean=rows.mean(axis=1)).map(percent, na_action="ignore")
        caption = "Accuracy at each severity of ImageNet-C, over all labelled images."
        if (error := self._found.relations.notes.get("mce")) is not None:
            caption += (
                f" mCE is {100 * error:.1f}, where AlexNet has 100 on ImageNet's validation set "
                "and less is better."
            )
        return [Table(rows.reset_index(names="Corruption"), caption)]


def _amount(level: Relation) -> str:
    return amount(level, str(level.varies))


def _weakness(drawn: tuple[Any, Curve]) -> tuple[float, float]:
    row, curve = drawn
    rates = [point.rate.value for point in curve.points if point.rate]
    return row.safe_level / row.levels, -sum(rates) / max(1, len(rates))
