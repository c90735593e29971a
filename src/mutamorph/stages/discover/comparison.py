"""Checks another implementation against the relations, as the generated tests do."""

from typing import Any

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover.checking import (
    GUARD_POINTS,
    Setting,
    counterexample,
    points_for,
    witness,
)
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import Relation

COLUMNS = {
    "implementation": "string",
    "relation": "string",
    "holds": "bool",
    "failures": "int64",
    "counterexample": "string",
    "observed": "string",
}


def compare(relations: list[Relation], other: Program, setting: Setting) -> list[dict[str, Any]]:
    name = str(other.config.function)
    if other.outputs != len(setting.floor):
        raise MutamorphError(
            f"{name} returns {other.outputs} numbers, and the original {len(setting.floor)}. "
            "`compare` needs the same inputs and outputs."
        )
    rows = []
    for relation in relations:
        law, points = relation.law(), points_for(setting, relation.sources, GUARD_POINTS)
        with np.errstate(all="ignore"):
            point, failures = counterexample(law, other, setting, points, relation.gaps)
        shown = ("", "") if point is None else witness(law, other, point)
        values = (name, relation.formula(), point is None, failures, *shown)
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows
