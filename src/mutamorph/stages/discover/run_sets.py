"""Equalities beyond an affine pair: curved follow-ups, three runs, and two sources.

Each form has endless variants, so only the simplest relation of a form is kept.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from mutamorph.stages.discover.findings import Findings, run_along, tidy
from mutamorph.stages.discover.mixing import distinct_elements, distinct_groups
from mutamorph.stages.discover.relation import Polynomial, Relation, Run, run_from

_CURVES: dict[int, list[tuple[int, ...]]] = {
    2: list(product((0, 1, -1, 2, -2), (0, 1, -1, 2, -2), (1, 2, -1, -2))),
    3: list(product((0,), (0, 3, -3), (0, 3), (1, 4, -4))),
}
"""Coefficients from the constant up. The cubics are powers and Chebyshev polynomials."""


def search_curved(findings: Findings, input_degree: int, degree: int) -> None:
    size = findings.solver.program.size
    curves = _CURVES[input_degree] if size == 1 else [(0,) * input_degree + (1,)]

    # Near 0, x + x**2 is too close to x to be a test.
    if abs(findings.solver.survey.windows[0]).max() < 0.03:
        curves = [curve for curve in curves if not curve[1]]

    def variants(group: tuple[int, ...]) -> Iterator[list[Run]]:
        for origin, curve in product(findings.origins(), curves):
            run = list(findings.source)
            for index in group:
                centred = np.polynomial.Polynomial([-origin[index], 1])
                weights = (np.polynomial.Polynomial(curve)(centred) + origin[index]).coef
                run[index] = _polynomial([(index,) * n for n in range(len(weights))], weights)
            yield [findings.source, run]

    for group in distinct_groups(findings):
        findings.relations += _simplest(findings, variants(group), degree)


def search_triples(findings: Findings, degree: int) -> None:
    program, survey = findings.solver.program, findings.solver.survey
    for element in distinct_elements(findings):
        period, unit = findings.period(element), survey.units[element]
        parts = [period / 2, -period / 2, period / 4] if period else []
        origins = [origin[element] for origin in findings.origins()]
        shifts = [*parts, unit, unit / 2]
        forms = [
            [[(1, step), (1, 2 * step)] for step in [unit, *parts[2:]]],
            [[(1, step), (2, -origin)] for origin in origins for step in shifts],
        ]
        for form in forms:
            sets = [[run_along(program.size, element, *item) for item in maps] for maps in form]
            fresh = [
                [findings.source, *runs] for runs in sets if not _has_explicit_run(findings, runs)
            ]
            findings.relations += _simplest(findings, fresh, degree)
    if program.size > 1 and not any(len(item.runs) == 3 for item in findings.relations):
        steps = [np.column_stack([n * survey.units, np.eye(program.size)]) for n in (1, 2)]
        runs = list(map(run_from, steps))
        if not _has_explicit_run(findings, runs):
            findings.relations += _simplest(findings, [[findings.source, *runs]], degree)


def search_two_sources(findings: Findings) -> None:
    size = findings.solver.program.size
    Combine = Callable[[int, int, float], Polynomial]

    def second(_x: int, y: int, _origin: float) -> Polynomial:
        return {(y,): 1.0}

    def plus(x: int, y: int, origin: float) -> Polynomial:
        return _polynomial([(), (x,), (y,)], [-origin, 1, 1])

    def minus(x: int, y: int, origin: float) -> Polynomial:
        return _polynomial([(), (x,), (y,)], [origin, 1, -1])

    def times(x: int, y: int, origin: float) -> Polynomial:
        return _polynomial([(), (x,), (y,), (x, y)], [origin**2 + origin, -origin, -origin, 1])

    def sets(group: tuple[int, ...], *combinations: Combine) -> list[list[Run]]:
        def run(combine: Combine, origin: np.ndarray) -> Run:
            return [
                combine(index, size + index, origin[index]) if index in group else element
                for index, element in enumerate(findings.source)
            ]

        return [
            [findings.source, *(run(combine, origin) for combine in [second, *combinations])]
            for origin in findings.origins()
        ]

    for group in distinct_groups(findings):
        additive = _simplest(findings, sets(group, plus), 3)
        if not additive or (not additive[0].is_explicit() and len(additive[0].claim) > 3):
            additive = _simplest(findings, sets(group, minus, plus), 2) or additive
        findings.relations += additive + _simplest(findings, sets(group, times), 2)
        if additive and len(group) == size:
            break


def _polynomial(terms: list[tuple[int, ...]], weights: Iterable[float]) -> Polynomial:
    tidied = tidy(np.array(list(weights)))
    return {term: float(weight) for term, weight in zip(terms, tidied, strict=True) if weight}


def _has_explicit_run(findings: Findings, followups: list[Run]) -> bool:
    """If one run is a known function of the source, the three say no more than two would."""
    return any(findings.closure.covers(run, explicitly=True) for run in followups)


def _simplest(findings: Findings, sets: Iterable[list[Run]], degree: int) -> list[Relation]:
    """The relations of the set of runs that reads best."""
    solver = findings.solver
    options = []
    for runs in sets:
        solved = (solver.solve(runs, degree, window) for window in solver.survey.windows)
        if found := [item for item in next(filter(None, solved), []) if item.is_readable]:
            options.append(found)
    return min(options, key=lambda found: (-len(found), found[0].cost), default=[])
