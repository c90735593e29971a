"""Finds the conditions under which a fitted claim holds on the whole domain."""

import numpy as np

from mutamorph.stages.discover.checking import Law, Runs, errors, meeting
from mutamorph.stages.discover.form import Form, symbolic
from mutamorph.stages.discover.formulas import parse
from mutamorph.stages.discover.solver import Solver


def weakest_conditions(
    solver: Solver, form: Form, claim: str, allowed: float
) -> tuple[list[str], float]:
    """The weakest conditions under which the claim holds, and its tolerance or 0."""
    options = [[], [form.condition]] if form.condition else [[]]
    for conditions in options + (_thresholds(solver, form, claim) if form.side else []):
        share = 0.03 if form.side else 0.15
        tolerance, leaves = solver.tolerance_of(_given(conditions, claim), allowed, share)
        if leaves:
            conditions = conditions + _staying_inside(solver, form, conditions)
            formula = _given(conditions, claim)
            tolerance, leaves = solver.tolerance_of(formula, allowed, share)
        if tolerance and not leaves:
            is_sound = "log(" not in str(form.views)
            is_sound = is_sound or _holds_further(solver, _given(conditions, claim), tolerance)
            return conditions, tolerance * is_sound
    return [], 0


def _staying_inside(solver: Solver, form: Form, conditions: list[str]) -> list[str]:
    program, numerics, points = solver.program, solver.survey.numerics, solver.screen_points(2)
    points = meeting(Law(_given(conditions, "0 = 0"), 0), program, numerics, points)
    needed = []
    for run in [] if program.is_large or "sqrt" in str(form.runs) else form.runs[::-1]:
        for text, bounds in zip(run, program.config.domain, strict=True):
            for sign, bound in zip((">=", "<="), bounds, strict=True):
                condition = f"{symbolic(text)} {sign} {bound:.15g}"
                holds = Runs(program, numerics, points).holds(parse(condition)[1])
                if not holds.all():
                    needed.append(condition)
                    points = points[holds]
    return needed


def _thresholds(solver: Solver, form: Form, claim: str) -> list[list[str]]:
    """Conditions such as `x0 >= 3`, if the claim breaks off there. An asymptote only fades."""
    program, numerics = solver.program, solver.survey.numerics
    law, side = Law(claim, solver.rounding), form.side
    sources = law.layout(numerics)[0]
    points = solver.screen_points(sources)
    failing = errors(law, program, numerics, points) > law.tolerance
    if not failing.any():
        return []
    edge, unit = (side * points[failing]).min(axis=1).max(), solver.survey.units[0]
    before = points[(side * points >= edge).all(axis=1)]
    before[:, 0] = side * (edge - min(unit, np.ptp(program.box) / 20) / 20)
    if not (errors(law, program, numerics, before) > 1e5 * law.tolerance).any():
        return []
    steps = [step for step in (unit / 10, unit / 2, unit) if -edge % step <= unit / 10]
    threshold = side * np.ceil(edge / steps[-1] - 1e-9) * steps[-1] + 0.0
    signs = [">=", ">"] if side > 0 else ["<=", "<"]
    return [
        [f"{name} {sign} {threshold:.12g}" for name in ["x0", "y0"][:sources]]
        for sign in signs["/" in form.runs[-1][0] :]
    ]


def _holds_further(solver: Solver, formula: str, tolerance: float) -> bool:
    """A logarithm turns any fading tail into a line, so its law must hold beyond the domain."""
    program, law = solver.program, Law(formula, tolerance)
    wider = program.box + np.outer(np.ptp(program.box, axis=1), [-1, 1])
    points = law.points(solver.survey.numerics._replace(domain=wider), 500)[-500:]
    points = meeting(law, program, solver.survey.numerics, points)
    return not (errors(law, program, solver.survey.numerics, points) > 1e4 * tolerance).any()


def _given(conditions: list[str], claim: str) -> str:
    return f"if {' and '.join(conditions)} then {claim}" if conditions else claim
