"""Recognises measured numbers as closed forms, when chance is an unlikely reason for the match."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

UNNAMED = 1e12
"""The cost of a number that has no closed form."""
_RISK = 2e-3
_FACTORS = [
    (factor, float(factor), cost)
    for cost, factors in {
        1: [sp.Integer(1)],
        3: [sp.pi],
        10: [sp.log(2), sp.E, sp.sqrt(2)],
        30: [1 / sp.E, sp.log(2) / sp.log(10), sp.sqrt(3), sp.log(3), sp.log(10), 1 / sp.pi],
        60: [1 / sp.log(2), 1 / sp.log(10), sp.pi**2],
    }.items()
    for factor in factors
]
# Each row: the function in SymPy and on floats, and its inverse.
_FUNCTIONS: list[tuple[Callable[..., Any], Callable[[float], float], Callable[[float], float]]] = [
    (sp.exp, math.exp, math.log),
    (sp.log, math.log, math.exp),
    (sp.sqrt, math.sqrt, lambda value: value**2),
    (sp.sin, math.sin, math.asin),
    (sp.cos, math.cos, math.acos),
    (sp.tanh, math.tanh, math.atanh),
    (lambda power: sp.exp(power) - 1, math.expm1, math.log1p),
    (lambda power: 2**power, lambda power: 2**power, math.log2),
    (
        lambda angle: 2 * sp.cos(angle),
        lambda angle: 2 * math.cos(angle),
        lambda v: math.acos(v / 2),
    ),
    (lambda rate: 2 * sp.cosh(rate), lambda rate: 2 * math.cosh(rate), lambda v: math.acosh(v / 2)),
]
_PI_COUNTS = np.outer([1, -1], [*range(1, 21), 25, 40, 50, 100, 200]).reshape(-1, 1)
_DIVISORS = np.arange(1, 201)


class Constant(NamedTuple):
    value: float
    cost: float
    """Roughly how many constants are as simple as this one."""
    build: Callable[[], sp.Expr]


@lru_cache(maxsize=4096)
def recognise(value: float, error: float = 0.0) -> Constant:
    """The simplest constant within `error` of `value`, or else `value` as a decimal."""
    value, size = float(value), abs(float(value))
    error = max(error, 1e-15 * size)
    if size <= error:
        return Constant(0.0, 0, lambda: sp.Integer(0))
    if value < 0:
        mirror = recognise(size, error)
        return Constant(-mirror.value, mirror.cost, lambda: -mirror.build())
    text = f"{value:.{min(15, max(3, 2 - math.floor(math.log10(error / size))))}g}"
    best = Constant(float(text), UNNAMED, lambda: sp.Float(text, 15))
    for match in _matches(value, error):
        plausible = match.cost * error / size < _RISK
        if plausible and abs(match.value - value) <= error and match.cost < best.cost:
            best = match
            if best.cost < 10:
                break
    return best


def exact(value: float) -> sp.Expr:
    return recognise(value).build()


def _matches(value: float, error: float) -> Iterator[Constant]:
    for factor, size, cost in _FACTORS:
        for top, bottom, price in _fractions(value / size, error / size):
            yield Constant(top * size / bottom, cost * price, _of(factor.__mul__, top, bottom))
    for symbolic, numeric, inverse in _FUNCTIONS:
        try:
            inner = inverse(value)
            spread = abs(inverse(value + error) - inner) + 4e-16 * abs(inner)
            for top, bottom, price in _fractions(abs(inner), spread):
                top = top if inner > 0 else -top
                if max(abs(top), bottom) <= 1000 and spread < 1e3 * error / value * abs(inner):
                    yield Constant(numeric(top / bottom), 100 * price, _of(symbolic, top, bottom))
        except (ValueError, OverflowError):
            continue
    if error < 1e-9 and 1e-3 < value < 1e4:
        yield from _with_pi(value, error)


def _of(function: Callable[..., Any], top: int, bottom: int) -> Callable[[], sp.Expr]:
    return lambda: function(sp.Rational(top, bottom))


def _fractions(value: float, error: float) -> Iterator[tuple[int, int, float]]:
    """The first continued fraction and the shortest decimal that are close enough, with costs."""
    if not 1e-40 < value < 1e40:
        return
    rest, top, bottom, last_top, last_bottom = value, 1, 0, 0, 1
    while True:
        whole = int(rest)
        top, last_top = whole * top + last_top, top
        bottom, last_bottom = whole * bottom + last_bottom, bottom
        if top * bottom > 1e8:
            break
        if top and abs(top / bottom - value) <= error:
            yield top, bottom, top * bottom
            break
        if rest == whole:
            break
        rest = 1 / (rest - whole)
    exponent = math.floor(math.log10(value))
    for digits in range(1, 6):
        places = digits - 1 - exponent
        top, bottom = round(value * 10.0**places), 10 ** max(places, 0)
        top *= 10 ** max(-places, 0)
        if abs(top / bottom - value) <= error:
            yield top, bottom, 3.0 * 10**digits
            return


def _with_pi(value: float, error: float) -> Iterator[Constant]:
    """(a + b pi) / c, which a phase gives."""
    wholes = value * _DIVISORS - _PI_COUNTS * math.pi
    close = abs(wholes - wholes.round()) <= error * _DIVISORS
    for row, column in np.argwhere(close)[:20]:
        whole, count, divisor = round(wholes[row, column]), int(_PI_COUNTS[row, 0]), int(column + 1)
        cost = 30.0 * divisor * min(abs(count), 25) * max(abs(whole), 1)
        build = _of((whole + count * sp.pi).__mul__, 1, divisor)
        yield Constant((whole + count * math.pi) / divisor, cost, build)
