"""The gate's limits on failure rates and accuracy."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mutamorph.core.errors import some
from mutamorph.core.gate import DEFAULT, Check, CheckConfig, Checks
from mutamorph.core.words import count, percent
from mutamorph.stages.failures.result import Failures

_MOST_LINES, _FEWEST_INPUTS = 10, 10


def check(found: Failures, limits: CheckConfig) -> Checks:
    relations, checks = found.relations.frame, []
    held = relations["relation"].map(limits.failure_limit).dropna()
    for (_, limit), rows in relations.loc[held.index].groupby(held, sort=False):
        # What does not apply is skipped, unless a limit names it or nothing else is left.
        applying = rows[rows.index.isin(found.applicable.index)]
        rows = applying if len(applying) else rows
        checks += [*_worst_rates(rows, limit), *found.missing_evidence(rows)]
    warnings = list(found.notes["warnings"])
    if DEFAULT in limits.failure_limits and relations.empty:
        checks.append(Check("relations", "none", "at least one", False, "Add to `relations.use`."))
    elif limits.failure_limits and len(free := relations["relation"].drop(held.index)):
        warnings.append(f"No limit holds for {some(free)}. A `default` would cover them.")
    if limits.min_accuracy is not None and found.criteria.task.has_classes:
        checks.append(_accuracy(found, limits.min_accuracy))
    elif limits.min_accuracy is not None:
        warnings.append("A regressor has no accuracy, so `min_accuracy` does not hold for it.")
    if checks:
        checks += found.missing_evidence(relations[:0])
    return Checks(checks, warnings)


def _rate(row: Any, limit: float, among: str = "") -> Check:
    rate = row.failures / row.tested if row.tested else None
    measured = (
        "nothing" if rate is None else f"{percent(rate)} ({row.failures:,} of {row.tested:,})"
    )
    what, allowed = f"failure rate under {row.relation}{among}", f"at most {percent(limit)}"
    line = Check(what, measured, allowed, rate is not None and rate <= limit)
    return _on_enough(line, row.tested, limit, "Test")


def _on_enough(line: Check, inputs: int, allowed_share: float, verb: str) -> Check:
    """A handful of inputs cannot show a share that is finer than one of them."""
    if line.passed and inputs < _FEWEST_INPUTS and round(inputs * allowed_share, 9) < 1:
        remedy = f"That is too few to show it. {verb} at least {_FEWEST_INPUTS} inputs."
        return line._replace(passed=False, remedy=remedy)
    return line


def _worst_rates(relations: pd.DataFrame, limit: float) -> Iterator[Check]:
    """The worst relation if all pass, and otherwise those that do not."""
    rates = (relations["failures"] / relations["tested"]).fillna(-1)
    ordered = relations.loc[rates.sort_values(ascending=False, kind="stable").index]
    over = int((rates > limit).sum())
    for place, row in enumerate(ordered.head(min(max(over, 1), _MOST_LINES)).itertuples()):
        among = f" (the worst of {len(relations):,})" * (place == 0 and len(relations) > 1)
        yield _rate(row, limit, among)
    if over > _MOST_LINES:
        what = f"failure rates under {count(over - _MOST_LINES, 'more relation')}"
        yield Check(what, "above the limit", f"at most {percent(limit)}", False)


def _accuracy(found: Failures, least: float) -> Check:
    clean, allowed = found.notes["clean"], f"at least {percent(least)}"
    what = f"clean {found.criteria.task.metric}"
    if not clean["labelled"]:
        return Check(what, "nothing", allowed, False, "It needs labels for the test inputs.")
    measured = f"{percent(clean['value'])} on {count(clean['labelled'], 'input')}"
    line = Check(what, measured, allowed, clean["value"] >= least)
    return _on_enough(line, clean["labelled"], 1 - least, "Label")
