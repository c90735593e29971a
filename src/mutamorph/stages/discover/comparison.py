"""Checks another implementation: its outputs against the original's, and the relations."""

from typing import Any, NamedTuple

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover.checking import Law, Outcome, listed, outcome, place
from mutamorph.stages.discover.program import Program, show
from mutamorph.stages.discover.result import SAME_OUTPUTS
from mutamorph.stages.discover.sampling import (
    GUARD_POINTS,
    Numerics,
    directions,
    points_for,
    spread_points,
)


class Reference(NamedTuple):
    """The original's outputs, and how far from each another's may lie."""

    points: np.ndarray
    outputs: np.ndarray
    allowed: np.ndarray
    max_error: float

    def differs(self, outputs: np.ndarray) -> np.ndarray:
        """Where the original is infinite, another may refuse the input, but not give a number."""
        close = (abs(outputs - self.outputs) <= self.allowed) | (outputs == self.outputs)
        owed = np.isfinite(self.outputs) | (np.isinf(self.outputs) & np.isfinite(outputs))
        return np.asarray((owed & ~close).any(axis=1))


def wide_points(program: Program, numerics: Numerics, count: int, least: float) -> np.ndarray:
    """Even points miss the small end of a range, so these go down to `least` times its width."""
    spread = spread_points([(-1, 1)] * program.size, [], min(count, GUARD_POINTS) // 4)
    nearest, reach = np.clip(0, *program.box.T), np.ptp(program.box, axis=1)
    share = np.where(nearest, np.minimum(least, abs(nearest) / reach), least)
    small = (nearest + np.sign(spread) * reach * share ** abs(spread)).clip(*program.box.T)
    small[:, program.integers] = small[:, program.integers].round()
    return np.vstack([points_for(numerics, 1, count), small])


def reference_at(program: Program, points: np.ndarray, notes: dict[str, Any]) -> Reference:
    points, floor = np.unique(points, axis=0), np.array(notes["setting"]["floor"])
    outputs, inside = program(points), program.inside_only()
    # A relative error means nothing where an output crosses 0, so its size beside that counts.
    size = np.zeros_like(outputs)
    for step in directions(program.size, program.integers) * notes["lengths"] / 10:
        size = np.fmax(size, np.fmin(abs(inside(points + step)), abs(inside(points - step))))
    size = np.fmax(abs(outputs), np.minimum(size, floor))
    known, rounding = outputs[np.isfinite(outputs)], max(1e-13, 10 * notes["noise"])
    is_whole = (known == known.round()).all() and abs(known).min() < 2**50
    max_error = max(rounding, program.config.max_error * (not is_whole))
    allowed = max_error * size + rounding * floor
    return Reference(points, outputs, allowed, float(max_error))


def compare(
    other: Program, reference: Reference, laws: dict[str, Law], numerics: Numerics
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for the outputs and for each law, under its key in `laws`; and warnings."""
    name, points = str(other.config.function), reference.points
    if other.outputs != len(numerics.floor):
        raise MutamorphError(
            f"{name} returns {other.outputs} numbers, and the original {len(numerics.floor)}. "
            "`compare` needs the same inputs and outputs."
        )
    outputs = other(points)
    with np.errstate(all="ignore"):
        found = {SAME_OUTPUTS: (SAME_OUTPUTS, _outcome(outputs, reference, numerics))}
    for key, law in laws.items():
        found[key] = law.formula, outcome(law, other, numerics, law.points(numerics))
    rows = [
        {"implementation": name, "relation": key, "law": text, **item._asdict()}
        | {"holds": not item.failures and (item.points > 0 or key != SAME_OUTPUTS)}
        for key, (text, item) in found.items()
    ]
    extra = points[(np.isnan(reference.outputs) & np.isfinite(outputs)).any(axis=1)]
    warnings = [
        f"It gives a number at {show(point)}, where the original gives none. Such points "
        f"({len(extra):,} of {len(points):,}) were not compared."
        for point in extra[:1]
    ]
    return rows, warnings


def _outcome(outputs: np.ndarray, reference: Reference, numerics: Numerics) -> Outcome:
    tested = int(np.isfinite(reference.outputs).any(axis=1).sum())
    if not len(failing := np.flatnonzero(reference.differs(outputs))):
        return Outcome(0, "", "", tested)
    some = reference.points[failing]
    decimals = np.sum([some.round(places) != some for places in range(6)], axis=(0, 2))
    at = failing[np.lexsort([-some.sum(axis=1), abs(some).sum(axis=1), decimals])[0]]
    names = list(numerics.names)[: len(numerics.names) // 2]
    observed = f"{listed(outputs[at])}, where the original gives {listed(reference.outputs[at])}"
    return Outcome(len(failing), place(reference.points[at], numerics, names), observed, tested)
