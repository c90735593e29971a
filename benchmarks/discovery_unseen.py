"""Functions with random periods, scales, offsets and domains, and the relation each must yield."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from mutamorph.stages.discover.relation import Statement


class Shape(NamedTuple):
    curve: Callable[[np.ndarray], np.ndarray]
    reach: tuple[float, float]
    """The least and greatest half-width of a domain, in units of the curve's own argument."""
    expected: list[tuple[float, float | None]]
    """Follow-ups as slope and offset in those units. None stands for any offset."""
    start: float | None = None


SHAPES = {
    "sine": Shape(np.sin, (0.01, 2000), [(1, np.pi), (-1, None), (2, None), (3, None)]),
    "tangent": Shape(np.tan, (0.1, 100), [(1, np.pi), (-1, None), (2, None)]),
    "exponential": Shape(np.exp, (0.01, 30), [(1, None), (-1, None), (2, None)]),
    "logistic": Shape(lambda t: 1 / (1 + np.exp(-t)), (0.01, 200), [(-1, 0), (1, None)]),
    "bell": Shape(lambda t: np.exp(-t * t), (0.1, 20), [(-1, 0)]),
    "logarithm": Shape(np.log, (0.5, 500), [(2, 0)], start=0.05),
    "root": Shape(np.sqrt, (0.5, 500), [(2, 0), (1, None)], start=0.05),
    "triangle wave": Shape(lambda t: abs(t % 2 - 1), (2, 300), [(1, 1), (-1, None)]),
    "no relation": Shape(
        lambda t: np.sin(t * t / 3 + t) + np.cos(2.7 * t + 1) + t / 5, (4, 30), []
    ),
}


class Case(NamedTuple):
    function: Callable[[Any], Any]
    domain: list[list[float]]
    rate: float
    centre: float
    description: str


def draw(shape: Shape, rng: np.random.Generator) -> Case:
    """height * curve(rate * (x - centre)) + level, with two-digit constants as people write."""

    def short(value: float) -> float:
        return float(f"{value:.2g}")

    rate, height = short(10 ** rng.uniform(-2.5, 2.5)), short(10 ** rng.uniform(-2, 3))
    level = short(height * rng.uniform(-3, 3)) * int(rng.integers(2))
    half = np.exp(rng.uniform(*np.log(shape.reach))) / rate
    centre = short(rng.uniform(-2, 2) * max(1 / rate, half * rng.integers(2))) * int(
        rng.integers(2)
    )
    low = centre - half * rng.uniform(0.2, 1.8)
    if shape.start is not None:
        low = centre + shape.start / rate
    domain = [[float(f"{low:.5g}"), float(f"{low + 2 * half:.5g}")]]
    description = f"{height} * curve({rate} * (x - {centre})) + {level} on {domain}"
    return Case(
        lambda x: height * shape.curve(rate * (x - centre)) + level,
        domain,
        rate,
        centre,
        description,
    )


def is_complete(shape: Shape, case: Case, relations: list[Statement]) -> bool:
    if not shape.expected:
        return not relations
    pairs = [sp.sympify(item.relation) for item in relations if item.type.startswith("2_1_1_1")]
    inputs = {call.args[0] for item in pairs for call in item.atoms(AppliedUndef)}
    x = sp.Symbol("x0")
    maps = [(float(item.subs(x, 0)), float(item.diff(x))) for item in inputs - {x}]
    return all(
        any(
            found == slope
            and (offset is None or abs(case.rate * (b + (found - 1) * case.centre) - offset) < 1e-6)
            for b, found in maps
        )
        for slope, offset in shape.expected
    )
