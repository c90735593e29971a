"""How far the model can be pushed: the safe level of each ladder."""

from typing import Any

import pandas as pd
import pyarrow as pa

from mutamorph.core.gate import CheckConfig
from mutamorph.core.intervals import upper_bound
from mutamorph.relations.kinds import Relation
from mutamorph.stages.failures.result import Failures, gaps
from mutamorph.tables import ResultTable

USUAL_LIMIT = 0.1
_SCHEMA = pa.schema(
    {"family": pa.string(), "parameter": pa.string(), "levels": pa.int64()}
    | {"safe_level": pa.int64(), "safe_value": pa.float64(), "safe_text": pa.string()}
    | {"limit": pa.float64(), "stopped_by": pa.string()}
)


def find_limits(found: Failures, limits: CheckConfig) -> ResultTable:
    """Climbs each ladder until a level cannot be shown to keep its limit at 95% confidence.

    Stopping at the first such level is what keeps the 5% for the whole ladder.
    """
    if not any(relation.in_ladder for relation in found.criteria.relations.use or []):
        return ResultTable(_SCHEMA.empty_table())
    rows = found.relations.frame.set_index("relation")
    rows["is_rejected"], _ = gaps(rows)
    applying = set(found.applicable["relation"])
    ladders: dict[str, list[Relation]] = {}
    for relation in found.criteria.relations.use or []:
        if relation.in_ladder:
            ladders.setdefault(relation.family, []).append(relation)
    climbed = [
        _climb(levels, rows, limits, bool(found.notes["clean"]["warning"]))
        for levels in ladders.values()
        if any(level.name in applying for level in levels)
    ]
    return ResultTable(pa.Table.from_pylist(climbed, _SCHEMA))


def _climb(
    levels: list[Relation], rows: pd.DataFrame, limits: CheckConfig, is_guessing: bool
) -> dict[str, Any]:
    safe, stopped_by, limit = None, None, USUAL_LIMIT
    for level in sorted(levels, key=lambda relation: relation.level):
        _, limit = limits.failure_limit(level.name) or ("", USUAL_LIMIT)
        if level.name not in rows.index:
            stopped_by = "not tested"
        elif is_guessing:
            stopped_by = "no skill"
        elif not (row := rows.loc[level.name]).changed:
            continue  # Too mild to change these inputs, which says nothing of the next level.
        elif row.is_rejected:
            stopped_by = "validator"
        elif row.failures > limit * row.tested:
            stopped_by = "failures"
        elif upper_bound(row.failures, row.tested) > limit:
            stopped_by = "too few inputs"
        if stopped_by:
            break
        safe = level
    value = safe.value if safe else None
    return {
        "family": levels[0].family,
        "parameter": levels[0].varies,
        "levels": len(levels),
        "safe_level": safe.level if safe else 0,
        "safe_value": value if isinstance(value, int | float) else None,
        "safe_text": None if safe is None else f"{levels[0].varies} {value}",
        "limit": limit,
        "stopped_by": stopped_by or (None if safe else "not tested"),
    }
