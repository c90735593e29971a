"""Checks runs against their rules and relations, and gathers the tables."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.result import Verdicts, named
from mutamorph.stages.traces.runs import Run
from mutamorph.stages.traces.signals import broken_spans, margin_outline, outline
from mutamorph.stages.traces.times import SECOND
from mutamorph.tables import ResultTable, growing_table

logger = logging.getLogger(__name__)


def _typed(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_NAMES, _DETAILS = (
    _typed(pa.string(), "relation followup"),
    _typed(pa.large_string(), "values message"),
)
_VIOLATIONS = pa.schema([_NAMES[0], ("time", pa.float64()), _NAMES[1], *_DETAILS])
_SPAN = [
    *_typed(pa.float64(), "start end"),
    ("steps", pa.int64()),
    *_typed(pa.float64(), "worst margin"),
]
_INTERVALS = pa.schema([*_NAMES, *_SPAN, *_DETAILS])
_RULES = pa.schema(
    _typed(pa.string(), "relation followup verdict")
    + _typed(pa.float64(), "margin margin_time first_violation")
    + _typed(pa.int64(), "steps fired tested violations intervals undecided silent")
    + _typed(pa.string(), "doubts origin comment")
)
_MOST_OUTLINES = 32


def check_runs(
    runs: Iterable[Run], strict: bool = False, multival: bool = False, spill: Path | None = None
) -> Verdicts:
    """With `spill`, violations and intervals stream to their files in that folder."""
    rules: list[dict[str, Any]] = []
    signals: list[pa.Table] = []
    drawn: dict[str, Any] = {}
    with (
        growing_table(spill and spill / "violations.parquet") as (add_violations, violations),
        growing_table(spill and spill / "intervals.parquet") as (add_intervals, intervals),
        _kept_warnings() as warnings,
    ):
        add_violations(_VIOLATIONS.empty_table())
        add_intervals(_INTERVALS.empty_table())
        for run in runs:
            marks: list[dict[str, Any]] = []
            read: list[str] = []
            outlines: list[pa.Table] = []
            for outcome in run.outcomes(strict, multival):
                names = {"relation": outcome.relation, "followup": run.followup}
                _append(add_violations, _VIOLATIONS, names, outcome.violation_rows())
                merged = _append(add_intervals, _INTERVALS, names, outcome.interval_rows())
                rules.append({**names, **_rule_row(outcome), "intervals": merged})
                read += outcome.ports
                if outcome.violations:
                    marks.append({"ports": list(outcome.ports), "spans": broken_spans(outcome)})
                if outcome.margins is not None and (
                    outcome.violations or len(outlines) < _MOST_OUTLINES
                ):
                    outlines.append(margin_outline(outcome))
            # Ports of broken rules come first, because a chart has room for few.
            ranked = dict.fromkeys(chain(*(mark["ports"] for mark in marks), read))
            outlines += [outline(port, run.trace) for port in list(ranked)[:_MOST_OUTLINES]]
            signals += [
                t.append_column("followup", pa.repeat(run.followup, len(t))) for t in outlines
            ]
            drawn[run.followup] = {"end": run.trace.end / SECOND, "marks": marks}
    for rule in rules:
        if rule["doubts"]:
            logger.warning(f"{named(rule)}: {rule['doubts']}.")
    judged = ResultTable(pa.Table.from_pylist(rules, _RULES), {"warnings": warnings})
    return Verdicts(
        judged, violations(), intervals(), ResultTable(pa.concat_tables(signals), {"runs": drawn})
    )


@contextmanager
def _kept_warnings() -> Iterator[list[str]]:
    """What the readers warn of is stored, so that the gate and the report repeat it."""
    warnings: list[str] = []
    listener, stage = logging.Handler(logging.WARNING), logging.getLogger(__package__)
    listener.emit = lambda record: warnings.append(record.getMessage())  # type: ignore[method-assign]
    stage.addHandler(listener)
    try:
        yield warnings
    finally:
        stage.removeHandler(listener)


def _append(
    add: Callable[..., None], schema: pa.Schema, names: dict[str, str], parts: Iterable[pa.Table]
) -> int:
    total = 0
    for rows in parts:
        add({c: pa.repeat(names[c], len(rows)) if c in names else rows[c] for c in schema.names})
        total += len(rows)
    return total


def _rule_row(outcome: Outcome) -> dict[str, Any]:
    fields = "verdict fired tested violations undecided silent first_violation origin comment"
    row = {name: getattr(outcome, name) for name in fields.split()}
    row["margin"], row["margin_time"] = outcome.least
    return {**row, "steps": len(outcome.times), "doubts": "; ".join(outcome.doubts())}
