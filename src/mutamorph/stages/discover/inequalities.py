"""Orderings between two inputs, and tight bounds between the outputs of related runs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from mutamorph.stages.discover.checking import meeting
from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.findings import Findings, run_along
from mutamorph.stages.discover.mixing import distinct_elements
from mutamorph.stages.discover.relation import (
    Polynomial,
    Relation,
    Run,
    inputs_at,
    run_from,
    source,
    terms_at,
)
from mutamorph.stages.discover.sampling import points_for, spread_points
from mutamorph.stages.discover.solver import Solver

_SIMPLE_BOUND = 150


def orderings(solver: Solver, input_mode: int, sense: str, degree: int) -> Iterator[Relation]:
    """Raising (mode 2) or lowering (mode 3) some elements raises, lowers or keeps an output."""
    size, width = solver.program.size, solver.program.outputs
    groups = dict.fromkeys([tuple(range(size)), *((index,) for index in range(size))])
    settled = set()
    for output, group in product(range(width), groups):
        if output in settled:
            continue
        claim = {(output,) * degree: -1.0, (width + output,) * degree: 1.0}
        relation = _ordering(size, width, group, input_mode, claim, sense)
        exactly = 10 * solver.survey.numerics.precision
        found = solver.screen(relation, exactly) if sense == "=" else _if_strict(solver, relation)
        if found:
            yield found
            if len(group) == size:
                settled.add(output)


def _ordering(
    size: int, width: int, group: tuple[int, ...], input_mode: int, claim: Polynomial, sense: str
) -> Relation:
    sign = 1.0 if input_mode == 2 else -1.0
    followup = [source(size, index in group)[index] for index in range(size)]
    premises: list[Polynomial] = [{(index,): -sign, (size + index,): sign} for index in group]
    return Relation([source(size), followup], width, claim, sense, premises, input_mode)


def bounds(findings: Findings, sense: str, input_degree: int, degree: int) -> Iterator[Relation]:
    solver = findings.solver
    size, width = solver.program.size, solver.program.outputs
    for element, output in product(distinct_elements(findings), range(width)):
        old, new = (output,) * degree, (width + output,) * degree
        for followup, weights, is_shift in _followups(findings, element, input_degree):
            for weight in weights:
                claim = {old: -weight, new: 1.0}
                relation = Relation([findings.source, followup], width, claim, sense)
                found = tightest(solver, relation, may_touch=is_shift)
                if not found and is_shift and weight == 1:
                    ordering = _ordering(size, width, (element,), 2, claim, sense)
                    is_monotone = solver.screen(ordering, solver.rounding)
                    found = _if_strict(solver, relation) if is_monotone else None
                if found:
                    yield found
                    break


def curvatures(findings: Findings, sense: str, degree: int) -> Iterator[Relation]:
    """Convexity or concavity: of the output, of its logarithm (degree 2), or of its cube."""
    solver = findings.solver
    size, width = solver.program.size, solver.program.outputs
    for element, first in product(distinct_elements(findings), range(width)):
        middle, last = first + width, first + 2 * width
        claim: Polynomial = {
            (first,) * degree: 1.0,
            (middle,) * degree: -2.0,
            (last,) * degree: 1.0,
        }
        if degree == 2:
            claim = {(middle, middle): -1.0, (first, last): 1.0}
        unit = solver.survey.units[element]
        runs = [findings.source, *(run_along(size, element, 1, n * unit) for n in (1, 2))]
        if found := _if_strict(solver, Relation(runs, width, claim, sense)):
            yield found


def _if_strict(solver: Solver, relation: Relation) -> Relation | None:
    is_equality = solver.screen(replace(relation, sense="="), solver.rounding)
    return None if is_equality else solver.screen(relation, solver.rounding)


def _followups(
    findings: Findings, element: int, input_degree: int
) -> Iterator[tuple[Run, tuple[float, ...], bool]]:
    """Each with the weights to try on the source's output, and whether it is a shift."""
    size = findings.solver.program.size
    if input_degree > 1:
        run = list(findings.source)
        run[element] = {(element,) * input_degree: 1.0}
        yield run, (1.0, float(input_degree)), False
        return
    yield run_along(size, element, 1, findings.solver.survey.units[element]), (1.0,), True
    if period := findings.period(element):
        yield run_along(size, element, 1, period / 2), (1.0,), True
    if element == 0:
        yield run_from(2 * np.eye(size, size + 1, 1)), (1.0, 2.0), False
        yield run_from(-np.eye(size, size + 1, 1)), (-1.0,), False


def tightest(solver: Solver, relation: Relation, *, may_touch: bool) -> Relation | None:
    """Adds the best constant, if it is a simple one that neither the box nor the range explains.

    The bound must be met on a whole stretch, unless `may_touch` allows a single point.
    """
    program, numerics = solver.program, solver.survey.numerics
    sign = 1 if relation.sense == ">=" else -1
    law = relation.law()

    def terms(points: np.ndarray) -> np.ndarray:
        outputs = program.at(inputs_at(relation.runs, points)).reshape(len(points), -1)
        return sign * np.array(terms_at(relation.claim, list(outputs.T)))

    points = meeting(law, program, numerics, solver.screen_points(relation.sources))
    if len(points) < 8:
        return None
    parts = terms(points)
    defined = np.isfinite(parts).all(axis=0)
    if defined.mean() < 0.98:
        return None
    points, parts = points[defined], parts[:, defined]
    values = parts.sum(axis=0)
    least, best, spread = values.min(), points[values.argmin()], np.ptp(values)
    slack = solver.rounding * (abs(parts[:, values.argmin()]).sum() + max(numerics.floor))
    if spread <= 100 * slack or least < parts.min(axis=1).sum() + 0.05 * spread:
        return None
    box = np.tile(program.box, (relation.sources, 1))
    if (values <= least + slack).mean() < 0.05:
        if not may_touch or program.confined or relation.premises:
            return None
        pattern = 2 * spread_points([(0, 1)] * len(box), [], 24) - 1
        pattern[:, program.integers] = 0
        for radius in 0.6 ** np.arange(32):
            near = (best + radius * pattern * solver.survey.lengths).clip(*box.T)
            nearby = np.nan_to_num(terms(near).sum(axis=0), nan=np.inf)
            if nearby.min() < least:
                least, best = nearby.min(), near[nearby.argmin()]
    bound = recognise(least, 10 * slack)
    if bound.cost > _SIMPLE_BOUND:
        return None
    wider = program.box + np.outer(np.ptp(program.box, axis=1), [-1, 1])
    outside = points_for(numerics._replace(domain=wider), relation.sources, 500)
    outside = meeting(law, program, numerics, outside)
    parts = terms(outside)
    if (parts.sum(axis=0) < bound.value - slack - solver.rounding * abs(parts).sum(axis=0)).any():
        return None
    claim = ({(): -sign * bound.value} if bound.value else {}) | relation.claim
    return solver.screen(replace(relation, claim=claim), solver.rounding)
