"""Checks another implementation: its outputs against the original's, and the relations."""

from typing import Any, NamedTuple

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover import checking
from mutamorph.stages.discover.checking import GUARD_POINTS, Numerics, points_for
from mutamorph.stages.discover.program import Program, show
from mutamorph.stages.discover.relation import Relation
from mutamorph.stages.discover.result import SAME_OUTPUTS

COLUMNS = {"implementation": "string", "relation": "string", "holds": "bool"} | {
    **{"failures": "int64", "counterexample": "string", "observed": "string", "points": "int64"}
}


class Reference(NamedTuple):
    """The original's outputs, and how far from each another's may lie."""

    points: np.ndarray
    outputs: np.ndarray
    allowed: np.ndarray
    max_error: float


def reference_of(program: Program, numerics: Numerics, notes: dict[str, Any]) -> Reference:
    # Even points miss the small end of a range that spans many orders of magnitude.
    spread = checking.spread_points([(-1, 1)] * program.size, [], GUARD_POINTS)
    nearest, reach = np.clip(0, *program.box.T), np.ptp(program.box, axis=1)
    small = (nearest + np.sign(spread) * reach * 1e-12 ** abs(spread)).clip(*program.box.T)
    small[:, program.integers] = small[:, program.integers].round()
    points = np.vstack([points_for(numerics, 1, program.config.points), small])
    points = np.unique(points, axis=0)
    outputs, inside = program(points), program.inside_only()
    # A relative error means nothing where an output crosses 0, so its size beside that counts.
    size = np.zeros_like(outputs)
    for step in np.diag(notes["lengths"])[program.reals] / 10:
        size = np.fmax(size, np.fmin(abs(inside(points + step)), abs(inside(points - step))))
    size = np.fmax(abs(outputs), np.minimum(size, numerics.floor))
    known, rounding = outputs[np.isfinite(outputs)], max(1e-13, 10 * notes["noise"])
    is_whole = (known == known.round()).all() and abs(known).min() < 2**50
    max_error = max(rounding, program.config.max_error * (not is_whole))
    allowed = max_error * size + rounding * np.array(numerics.floor)
    return Reference(points, outputs, allowed, float(max_error))


def compare(
    other: Program, reference: Reference, relations: list[Relation], numerics: Numerics
) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows, and warnings."""
    name = str(other.config.function)
    if other.outputs != len(numerics.floor):
        raise MutamorphError(
            f"{name} returns {other.outputs} numbers, and the original {len(numerics.floor)}. "
            "`compare` needs the same inputs and outputs."
        )
    with np.errstate(all="ignore"):
        first, warnings = _compare_outputs(other, reference)
        rows = [first]
        for relation in relations:
            law, points = relation.law(), points_for(numerics, relation.sources, GUARD_POINTS)
            point, failures = checking.counterexample(law, other, numerics, points, relation.gaps)
            shown = ("", "") if point is None else checking.describe_failure(law, other, point)
            tested = len(checking.meet_premises(law, points)) - relation.gaps
            rows.append((relation.formula(), point is None, failures, *shown, tested))
    return [dict(zip(COLUMNS, (name, *row), strict=True)) for row in rows], warnings


def _compare_outputs(other: Program, reference: Reference) -> tuple[tuple[Any, ...], list[str]]:
    points, expected, allowed, _ = reference
    outputs, known = other(points), np.isfinite(expected)
    close = (abs(outputs - expected) <= allowed) | (outputs == expected)
    # Where the original is infinite, another may refuse the input, but not give a number.
    wrong = ~close & (known | (np.isinf(expected) & np.isfinite(outputs)))
    failing, tested = np.flatnonzero(wrong.any(axis=1)), int(known.any(axis=1).sum())
    extra = points[(np.isnan(expected) & np.isfinite(outputs)).any(axis=1)]
    warnings = [
        f"It gives a number at {show(point)}, where the original gives none. Such points "
        f"({len(extra):,} of {len(points):,}) were not compared."
        for point in extra[:1]
    ]
    if not len(failing):
        return (SAME_OUTPUTS, tested > 0, 0, "", "", tested), warnings
    some = points[failing]
    decimals = sum((some.round(places) != some).sum(axis=1) for places in range(6))
    index = failing[np.lexsort([-some.sum(axis=1), abs(some).sum(axis=1), decimals])[0]]
    place = ", ".join(f"x{n} = {value!r}" for n, value in enumerate(points[index].tolist()))
    given, wanted = (", ".join(map(repr, item[index].tolist())) for item in (outputs, expected))
    observed = f"{given}, where the original gives {wanted}"
    return (SAME_OUTPUTS, False, len(failing), place, observed, tested), warnings
