"""Judges printed formulas through SymPy alone, sharing no code with the search."""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from scipy.optimize import nnls
from sympy.core.function import AppliedUndef


def _parts(formula: sp.Basic) -> tuple[sp.Basic, sp.Expr, bool]:
    """The premise, what is claimed to be 0 or else at least 0, and whether it is an equality."""
    premise, claim = formula.args if isinstance(formula, sp.Implies) else (sp.true, formula)
    difference = claim.lhs - claim.rhs if isinstance(claim, sp.Eq) else claim.gts - claim.lts
    return premise, sp.expand(difference), isinstance(claim, sp.Eq)


def _variables(size: int) -> list[sp.Symbol]:
    return [*sp.symbols(f"x:{size}"), *sp.symbols(f"y:{size}")]


def count_failures(
    formula: str,
    function: Callable[..., Any],
    domain: Sequence[Sequence[float]],
    *,
    count: int = 100_000,
    tolerance: float = 1e-9,
    pole: float = np.inf,
) -> int:
    """On random points, integers, halves and edges. Outputs larger than `pole` are skipped."""
    rng = np.random.default_rng(12345)
    columns = []
    for low, high in [*domain, *domain]:
        halves = rng.integers(np.floor(2 * low), np.ceil(2 * high) + 1, count // 10) / 2
        edges = rng.choice([low, high, np.clip(0, low, high)], 100)
        columns.append(
            np.concatenate([rng.uniform(low, high, count), halves.clip(low, high), edges])
        )
    premise, difference, is_equality = _parts(sp.sympify(formula))
    variables, calls = _variables(len(domain)), list(difference.atoms(AppliedUndef))
    with np.errstate(all="ignore"):
        outputs = []
        for call in calls:
            inputs = sp.lambdify(variables, call.args, [{"f": function}, "numpy"])(*columns)
            values = np.atleast_2d(function(*inputs)).astype(float)
            outputs.append(values[int(call.name[1:] or 0)])
        stand_ins = [sp.Dummy() for _ in calls]
        terms = sp.Add.make_args(difference.xreplace(dict(zip(calls, stand_ins, strict=True))))
        values = sp.lambdify([*stand_ins, *variables], terms)(*outputs, *columns)
        values = np.broadcast_arrays(*values)
        size = sum(map(abs, values))
        judged = np.isfinite(size) & (abs(np.array(outputs)) < pole).all(axis=0)
        judged &= sp.lambdify(variables, premise)(*columns)
        if not judged.any():
            return count
        miss = abs(sum(values)) if is_equality else -sum(values)
        # Where every term is near 0, the weights set the scale, however the formula is multiplied.
        unit = max(1, *(abs(float(term.as_coeff_Mul()[0])) for term in terms))
        slack = tolerance * (size + min(unit, size[judged].max()))
        return int((judged & (miss > slack)).sum())


def holds_exactly(
    formula: str,
    function: Callable[..., Any],
    domain: Any,
    integers: Sequence[int],
    count: int = 30,
) -> bool:
    """To 30 digits at fresh points, or to 11 if a constant is a decimal. `c` takes either sign."""
    parsed, rng = sp.sympify(formula), np.random.default_rng(54321)
    premise, difference, _ = _parts(parsed)
    variables, modules = [*_variables(len(domain)), sp.Symbol("c")], [{"f": function}, "mpmath"]
    applies = sp.lambdify(variables, premise, modules)
    terms = sp.lambdify(variables, sp.Add.make_args(difference), modules)
    tolerance, judged = 1e-11 if parsed.atoms(sp.Float) else 1e-30, 0
    with mpmath.workdps(60):
        for _ in range(100 * count):
            point = rng.uniform(*np.transpose([*domain, *domain, [-5, 5]]))
            whole = [*integers, *(index + len(domain) for index in integers)]
            point[whole] = point[whole].round()
            try:
                values = list(map(mpmath.mpf, point))
                values = terms(*values) if applies(*values) else [mpmath.nan]
            except (ArithmeticError, TypeError, ValueError):
                continue
            if all(mpmath.isfinite(value) and not mpmath.im(value) for value in values):
                if abs(sum(values)) > tolerance * (sum(map(abs, values)) + 1e-10):
                    return False
                if (judged := judged + 1) == count:
                    return True
    return False


def follows(target: str | tuple[str, ...], reported: list[str], size: int) -> bool:
    """Whether the target is a sum of reported relations, each applied at x or at a hinted input."""
    text, *hints = [target] if isinstance(target, str) else target
    premise, goal, is_equality = _parts(sp.sympify(text))
    variables = _variables(size)
    facts = []
    for formula in map(sp.sympify, reported):
        for hint in [(), *(sp.sympify(f"({item},)") for item in hints)]:
            change = dict(zip(variables, hint, strict=False))
            condition, difference, is_exact = _parts(formula)
            condition = sp.simplify(condition.xreplace(change))
            if condition not in (sp.true, sp.simplify(premise)):
                continue
            fact = sp.expand(difference.xreplace(change))
            factors = [1, *goal.atoms(AppliedUndef)] if hints else [1]
            facts += [s * k * fact for k in factors for s in (1, -1)] if is_exact else [fact]
    if not facts:
        return False
    rows = [_weights(item) for item in [goal, *facts]]
    products = list(dict.fromkeys(product for row in rows for product in row))
    wanted, *given = ([row.get(product, 0) for product in products] for row in rows)
    signs = (1, -1) if is_equality else (1,)
    return all(nnls(np.transpose(given), sign * np.array(wanted))[1] < 1e-9 for sign in signs)


def _weights(polynomial: sp.Expr) -> dict[sp.Expr, float]:
    weights: dict[sp.Expr, float] = {}
    for term in sp.Add.make_args(sp.expand(polynomial)):
        weight, product = term.as_independent(AppliedUndef, sp.Symbol, as_Add=False)
        weights[product] = weights.get(product, 0) + float(weight)
    return weights
