"""Tells a relation that is one of a continuous family, and writes the family as one formula."""

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from mutamorph.stages.discover.checking import Law, errors
from mutamorph.stages.discover.closure import affine_matrix
from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.relation import Relation, expression, run_from, symbols
from mutamorph.stages.discover.solver import Solver

_SIZE = sp.Symbol("c")


def with_family(relation: Relation, solver: Solver, window: np.ndarray) -> Relation:
    matrix = affine_matrix(relation.runs[1])
    identity = np.eye(len(matrix))
    change = (matrix - identity)[1:]
    stretches = set(np.diag(matrix)) - {1}
    diagonal = np.array_equal(matrix[1:, 1:], np.diag(np.diag(matrix)[1:]))
    if not diagonal or len(stretches) > 1 or min(stretches, default=1) <= 0:
        return relation
    whole = change[solver.program.integers].any()
    if whole and not stretches and abs(change).max() > 1:
        return relation
    for share in (2, 4) if whole else (0.371, 0.773):
        runs = [relation.runs[0], run_from(identity[1:] + share * change)]
        elsewhere = (solver.solve(runs, relation.degree, item) for item in solver.survey.windows)
        here = solver.dependences(solver.outputs(runs, window), relation.degree)
        if not here and not any(elsewhere):
            return relation
    relation = replace(relation, family="scale" if stretches else "shift")
    if (
        whole
        or relation.degree > 1
        or relation.outputs > 1
        or relation.premises
        or solver.program.confined
    ):
        return relation
    return replace(relation, general=_general(relation, change, min(stretches, default=1), solver))


def _general(relation: Relation, change: np.ndarray, stretch: float, solver: Solver) -> str:
    """Applying f(Tx) = a f(x) + b a fractional number of times."""
    factor, constant = -relation.claim[(0,)], -relation.claim.get((), 0.0)
    moved_apart = stretch != 1 and change[~change[:, 1:].any(axis=1), 0].any()
    if factor <= 0 or moved_apart:
        return ""

    def number(value: float) -> sp.Expr:
        return recognise(value, max(1e-14, relation.tolerance / 100) * abs(value)).build()

    if stretch == 1:
        step = change[np.flatnonzero(change[:, 0])[0], 0]
        direction, amount, time = change / step, _SIZE, _SIZE
    else:
        step = math.log(stretch)
        direction, amount, time = change / (stretch - 1), _SIZE - 1, sp.log(_SIZE)
    gain = sp.exp(number(math.log(factor) / step) * time)
    drift = (
        number(constant / step) * time
        if factor == 1
        else number(constant / (factor - 1)) * (gain - 1)
    )
    names = symbols(relation.size)
    inputs = [
        sp.expand(name + amount * expression(element, names))
        for name, element in zip(names, run_from(direction), strict=False)
    ]
    right = gain * relation.calls()[0] + drift
    plain, unsigned = (
        f"Eq({sp.Function('f')(*inputs)}, {sp.sstr(side, full_prec=False)})"
        for side in (right, right.subs(_SIZE, sp.Abs(_SIZE)))
    )
    options = [plain] if stretch == 1 else [plain, unsigned, f"Implies(c > 0, {plain})"]
    numerics, points = solver.survey.numerics, solver.screen_points(1, True)
    for formula in options:
        if not solver.tolerance_of(formula, relation.tolerance, 0.05)[0]:
            continue
        # A formula that merely gives no number for a negative c must not claim to cover it.
        tested = errors(Law(formula, 1), solver.program, numerics, points) >= 0
        positive = points[:, -1] > 0
        if (
            formula is options[-1]
            or tested[points[:, -1] < 0].mean() > 0.7 * tested[positive].mean()
        ):
            return formula
    return ""
