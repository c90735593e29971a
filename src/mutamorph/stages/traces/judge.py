"""Checks runs against their rules and relations, and gathers the tables."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from mutamorph.stages.traces.outcomes import Outcome
from mutamorph.stages.traces.replay import replay
from mutamorph.stages.traces.result import Verdicts
from mutamorph.stages.traces.runs import Run
from mutamorph.stages.traces.signals import broken_spans, outline
from mutamorph.stages.traces.times import SECOND
from mutamorph.stages.traces.timing import check_rule
from mutamorph.stages.traces.views import Cursor
from mutamorph.tables import ResultTable, growing_table

_NAMES = [(name, pa.string()) for name in ("relation", "followup")]
_DETAILS = [(name, pa.large_string()) for name in ("values", "message")]
_VIOLATIONS = pa.schema([_NAMES[0], ("time", pa.float64()), _NAMES[1], *_DETAILS])
_SPAN = [("start", pa.float64()), ("end", pa.float64()), ("steps", pa.int64())]
_INTERVALS = pa.schema([*_NAMES, *_SPAN, *_DETAILS])
_COUNTS = ("steps", "fired", "tested", "violations", "intervals", "undecided")
_WORDS = [(name, pa.string()) for name in ("doubts", "origin", "comment")]
_RULES = pa.schema(
    [*_NAMES, ("verdict", pa.string()), *((n, pa.int64()) for n in _COUNTS), *_WORDS]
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
        growing_table(spill and spill / "violations.parquet") as violations,
        growing_table(spill and spill / "intervals.parquet") as intervals,
    ):
        violations[0](_VIOLATIONS.empty_table())
        intervals[0](_INTERVALS.empty_table())
        for followup, trace, parsed, relations in runs:
            prefixes = ("source.", "followup.") if followup else ("in:", "out:")
            replayed = replay(Cursor(trace, multival, prefixes), relations) if relations else []
            marks: list[dict[str, Any]] = []
            read: list[str] = []
            for outcome in chain(replayed, (check_rule(rule, trace) for rule in parsed)):
                outcome = outcome.strictly() if strict else outcome
                names = {"relation": outcome.relation, "followup": followup}
                _append(violations[0], _VIOLATIONS, names, outcome.violation_rows())
                merged = _append(intervals[0], _INTERVALS, names, outcome.interval_rows())
                rules.append({**names, **_rule_row(outcome), "intervals": merged})
                read += outcome.ports
                if outcome.violations:
                    marks.append({"ports": list(outcome.ports), "spans": broken_spans(outcome)})
            # Ports of broken rules come first, because a chart has room for few.
            ranked = dict.fromkeys(chain(*(mark["ports"] for mark in marks), read))
            for port in list(ranked)[:_MOST_OUTLINES]:
                rows = outline(port, trace)
                signals.append(rows.append_column("followup", pa.repeat(followup, len(rows))))
            drawn[followup] = {"end": trace.end / SECOND, "marks": marks}
    outlines = ResultTable(pa.concat_tables(signals), {"runs": drawn})
    judged = ResultTable(pa.Table.from_pylist(rules, _RULES))
    return Verdicts(judged, violations[1](), intervals[1](), outlines)


def _append(
    add: Callable[..., None], schema: pa.Schema, names: dict[str, str], parts: Iterable[pa.Table]
) -> int:
    total = 0
    for rows in parts:
        add({c: pa.repeat(names[c], len(rows)) if c in names else rows[c] for c in schema.names})
        total += len(rows)
    return total


def _rule_row(outcome: Outcome) -> dict[str, Any]:
    fields = "verdict", "fired", "tested", "violations", "undecided", "origin", "comment"
    row = {name: getattr(outcome, name) for name in fields}
    return {**row, "steps": len(outcome.times), "doubts": "; ".join(outcome.doubts())}
