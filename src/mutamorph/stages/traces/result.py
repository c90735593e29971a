"""What the check of one simulation found. Importing this loads no pandas."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from math import isfinite
from pathlib import Path
from typing import Any

from mutamorph.tables import ResultTable

TABLES = ("rules", "violations", "intervals")
FIRST_DATE = 9.4e8
"""In seconds since 1970: late in 1999."""
SEARCH = "(search)"
"""Stands under `followup` for the run that the search came back with."""
MARGIN_OF = "margin of "
"""Before a rule's text, it names that rule's outline among the signals."""


@dataclass(frozen=True)
class Verdicts:
    rules: ResultTable
    violations: ResultTable
    intervals: ResultTable
    signals: ResultTable | None
    """An outline of each port and margin, for the charts."""
    search: ResultTable | None = None
    """A row for each run of a search."""

    @cached_property
    def rule_rows(self) -> list[dict[str, Any]]:
        return [row for batch in self.rules.batches() for row in batch.to_pylist()]

    def warnings(self) -> list[str]:
        doubts = [f"{named(rule)}: {rule['doubts']}." for rule in self.rule_rows if rule["doubts"]]
        return list(dict.fromkeys([*doubts, *self.rules.notes.get("warnings", [])]))

    def save(self, folder: Path) -> None:
        for name in TABLES:
            getattr(self, name).save(folder / f"{name}.parquet")
        if self.signals:
            self.signals.save(folder / "work" / "signals.parquet")


def named(rule: Mapping[str, Any]) -> str:
    return f"`{rule['relation']}`{where(rule['followup'])}"


def where(followup: str) -> str:
    return {"": "", SEARCH: " in the search's run"}.get(followup, f" against {followup}")


def show_seconds(seconds: float) -> str:
    """Times this late come from dates, and are shown as such."""
    if not FIRST_DATE < seconds < 5 * FIRST_DATE:
        return f"{seconds:.15g} s"
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".")


def show_margin(margin: float | None) -> str:
    """Empty if there is none to speak of. A rule that breaks at its very limit is just below 0."""
    if margin is None or not isfinite(margin):
        return ""
    return f"{margin if abs(margin) > 1e-300 else 0:.4g}"


def load(folder: Path) -> Verdicts:
    rules, violations, intervals = (ResultTable.load(folder / f"{t}.parquet") for t in TABLES)
    if "margin" not in rules.schema.names:
        rules, intervals = _from_first_version(rules, intervals)
    signals = ResultTable.load_if_any(folder / "work" / "signals.parquet")
    is_searched = any(SEARCH in batch["followup"].to_pylist() for batch in rules.batches())
    search = ResultTable.load(folder / "search.parquet") if is_searched else None
    return Verdicts(rules, violations, intervals, signals, search)


def _from_first_version(
    rules: ResultTable, intervals: ResultTable
) -> tuple[ResultTable, ResultTable]:
    """It had no margins. `tested` becomes the fewest that there can have been."""
    old, spans, nan = rules.frame, intervals.frame, float("nan")
    tested = (old["fired"].fillna(old["steps"]) - old["undecided"]).clip(lower=0).astype(int)
    firsts = spans.groupby(["relation", "followup"])["start"].min().rename("first_violation")
    new = old.join(firsts, on=["relation", "followup"])
    new = new.assign(tested=tested, silent=0, margin=nan, margin_time=nan)
    return ResultTable.of(new), ResultTable.of(spans.assign(worst=spans["start"], margin=nan))
