"""Chooses the values that the generated tests pin. Laws cannot tell f from 2*f; these can."""

from typing import Any

import numpy as np

from mutamorph.stages.discover.comparison import reference_at, wide_points
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.sampling import Numerics, directions

_COUNT = 48


def pinned_values(program: Program, numerics: Numerics, notes: dict[str, Any]) -> list[Any]:
    """Inputs, outputs and allowed errors, spread over the inputs' and the outputs' sizes alike."""
    points = wide_points(program, numerics, 1000, 1e-3)
    width = np.ptp(program.box, axis=1)
    # Nearer to 0, two correct formulas may differ by their rounding.
    has_zero = np.clip(0, *program.box.T) == 0
    points = np.where((abs(points) < width / 2000) & has_zero, 0, points)
    places = 3 - np.floor(np.log10(np.minimum(abs(points), width) + 1e-300))
    short = np.vectorize(lambda value, count: round(float(value), int(count)))
    points = short(points, places).clip(*program.box.T)
    points, outputs, allowed, _ = reference_at(program, points, notes)
    usable, inside = np.isfinite(outputs).all(axis=1), program.inside_only()
    for way in directions(program.size, program.integers):
        # At a pole or a singular matrix the value is mostly rounding. A jump is calm on one side.
        step = 100 * numerics.precision * way * abs(points)
        moves = [abs(inside(points + sign * step) - outputs) > allowed for sign in (1, -1)]
        usable &= ~np.logical_and(*moves).any(axis=1)
    points, outputs, allowed = points[usable], outputs[usable], allowed[usable]
    chosen = _spread_out(points, outputs, width)
    rounded = np.vectorize(lambda value: float(f"{value:.2g}"))
    return [[points[i].tolist(), outputs[i].tolist(), rounded(allowed[i]).tolist()] for i in chosen]


def _spread_out(points: np.ndarray, outputs: np.ndarray, width: np.ndarray) -> list[int]:
    """The extremes, then each time the point that is farthest from those chosen."""
    if not len(points):
        return []
    ranks = np.column_stack([np.unique(item, return_inverse=True)[1] for item in outputs.T])
    parts = [3 * points / width, np.arcsinh(1e3 * points / width) / 8, ranks / (ranks.max() + 1)]
    features = np.hstack([part / np.sqrt(part.shape[1]) for part in parts])
    total, size = outputs.sum(axis=1), abs(outputs).sum(axis=1)
    firsts = [abs(points).sum(axis=1).argmin(), total.argmin(), total.argmax()]
    firsts += [np.where(size > 0, size, np.inf).argmin(), *points.sum(axis=1).argsort()[[0, -1]]]
    distances, chosen = np.full(len(points), np.inf), set()
    for number in range(_COUNT):
        index = int(firsts[number] if number < len(firsts) else distances.argmax())
        distances = np.minimum(distances, np.linalg.norm(features - features[index], axis=1))
        chosen.add(index)
    return sorted(chosen)
