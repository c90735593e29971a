"""Given the runs, solves for the relation between their outputs and screens it on the domain."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from mutamorph.stages.discover import algebra
from mutamorph.stages.discover.checking import UNDEFINED_OUTSIDE, Law, errors, meeting
from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import (
    Monomial,
    Polynomial,
    Relation,
    Run,
    inputs_at,
    monomials,
    value_at,
)
from mutamorph.stages.discover.sampling import points_for, spread_points
from mutamorph.stages.discover.survey import Survey

MOST_MONOMIALS = 45
_ROWS = 192
_SIMPLE = 2000
"""The costliest constant that a relation may have if it holds only roughly."""


class Solver:
    def __init__(self, program: Program, survey: Survey) -> None:
        self.program, self.survey = program, survey
        self.limit = max(10 * survey.max_error, 300 * survey.noise, 1e-10)
        """The residual, as a share of the outputs' spread, below which a relation may hold."""
        self.rounding = max(1e-12, 10 * survey.noise)
        """The error of a relation that holds exactly."""
        self.screen_points = cache(
            lambda sources, factor=False: points_for(survey.numerics, sources, 1000, factor=factor)
        )
        self._defined = np.isfinite(program.at(self.screen_points(1))).all(axis=1).mean()
        self._source_outputs: dict[bytes, np.ndarray] = {}
        self._own_leads = self._leads_within_a_run()
        self._rank = len(self.basis(1, 1)) - 1
        """How many outputs are not constant or a linear mixture of the others."""

    def sample(self, window: np.ndarray, count: int, sources: int = 1) -> np.ndarray:
        size, integers = self.program.size, self.program.integers
        whole = [index + size * source for source in range(sources) for index in integers]
        points = spread_points(np.tile(window, (sources, 1)), whole, count)
        box, half = self.program.box, size // 2
        if np.array_equal(box[:half], box[half:]) and not whole:
            # A comparison of two halves shows nothing unless they are sometimes equal.
            points[::9, half:size] = points[::9, :half]
        return points

    def basis(self, runs: int, degree: int) -> list[Monomial]:
        """The monomials of the runs' outputs, less those that one run alone makes dependent."""
        width = self.program.outputs
        leads = [
            tuple(index + run * width for index in lead)
            for lead in self._own_leads
            for run in range(runs)
        ]
        return [
            monomial
            for monomial in monomials(runs * width, degree)
            if not any(algebra.divides(lead, monomial) for lead in leads)
        ]

    def highest_degree(self, runs: int, wanted: int) -> int:
        count = runs * self.program.outputs
        degrees = range(1, wanted + 1)
        return max(d for d in degrees if d == 1 or math.comb(count + d, d) <= MOST_MONOMIALS)

    def outputs(self, runs: list[Run], window: np.ndarray) -> np.ndarray:
        """A row for each distinct point of the window at which every run is defined."""
        sources = (relation := Relation(runs, 1, {})).sources
        # A loop may take as long as its input is large, so x**3 is tried nearer to 0.
        reach = 10 * (abs(window).max(axis=1) + 10 * self.survey.lengths)
        for _ in range(60 if relation.input_degree > 1 else 1):
            points = self.sample(window, _ROWS, sources)
            points = np.unique(points, axis=0) if self.program.integers else points
            inputs = inputs_at(runs, points)
            if not (too_far := (abs(inputs) > reach).any(axis=(0, 1))).any():
                break
            window = window / (1 + too_far[:, None])
            window[self.program.integers] = np.trunc(window[self.program.integers])
        if (key := inputs[:, 0].tobytes()) not in self._source_outputs:
            self._source_outputs[key] = self.program.at(inputs[:, 0])
        followups = self.program.at(inputs[:, 1:]).reshape(len(points), -1)
        values = np.hstack([self._source_outputs[key], followups])
        return values[(abs(values) < 1e90).all(axis=1)]

    def dependences(self, values: np.ndarray, degree: int) -> list[algebra.Dependence]:
        """Those of the lowest degree that has any."""
        runs = values.shape[1] // self.program.outputs
        for power in range(1, self.highest_degree(runs, degree) + 1):
            basis = self.basis(runs, power)
            rows = len(values) if power == 1 else len(np.unique(values, axis=0))
            if rows < 2 * len(basis) or len(basis) < 2:
                break
            found = algebra.dependences(values, basis, self.limit)
            free = values[:, [term[0] for term in basis if len(term) == 1]]
            if found and (power == 1 or not algebra.is_piecewise(free, self.rounding)):
                return found
        return []

    def solve(self, runs: list[Run], degree: int, window: np.ndarray) -> list[Relation]:
        """The relations of the lowest degree that use every run and hold on the whole domain."""
        width = self.program.outputs
        last = width * (len(runs) - 1)

        def wanted(relations: list[Relation]) -> list[Relation]:
            """Unless it pins every output, a mixture of outputs is an accident of the map."""
            if len(relations) >= self._rank:
                return relations
            single = [item for item in relations if len(_variables(item)) == len(runs)]
            return [replace(item, partial=True) for item in single]

        def length(relation: Relation) -> tuple[int, int]:
            return sum(max(term, default=0) >= last for term in relation.claim), len(relation.claim)

        fitted = wanted(list(self._fitted(runs, degree, window)))
        screened = [self.screen(relation, relation.tolerance) for relation in fitted]
        return sorted(wanted(list(filter(None, screened))), key=length)[: self._rank]

    def _fitted(self, runs: list[Run], degree: int, window: np.ndarray) -> Iterator[Relation]:
        """Relations in the window, each with the largest tolerance that it may be given."""
        survey, width = self.survey, self.program.outputs
        values = self.outputs(runs, window)
        floor = np.tile(survey.numerics.floor, len(runs))
        offsets = [recognise(item.get((), 0.0)).cost for run in runs for item in run]
        for dependence in self.dependences(values, degree):
            first, may_be_rough = width * (len(runs) - 1), max(offsets) <= 10 * _SIMPLE
            claim, allowed = self.fit(values, dependence, floor, window, first, may_be_rough)
            if len({index // width for term in claim for index in term}) == len(runs):
                yield Relation(runs, width, claim, tolerance=allowed)

    def fit(
        self,
        values: np.ndarray,
        dependence: algebra.Dependence,
        floor: np.ndarray,
        window: np.ndarray,
        first: int,
        may_be_rough: bool,
    ) -> tuple[Polynomial, float]:
        """A claim with exact constants, or an empty one, and the largest error that it may have."""
        survey, (support, residual, gap) = self.survey, dependence
        distance = (abs(window).max(axis=1) / survey.lengths).max()
        noise = max(survey.noise, survey.numerics.precision * min(distance, 1e4) / 2)
        sharp = gap < max(1e-6, 1e3 * survey.noise) and residual < 100 * self.rounding
        try:
            claim, cost = algebra.fit(values, support, floor, noise, first)
        except np.linalg.LinAlgError:
            return {}, 0  # Products of the outputs left the range of floats.
        simple = cost <= _SIMPLE and may_be_rough
        if (simple or sharp) and algebra.distance(claim, values) < max(300 * residual, 1e-7):
            return claim, max(self.rounding, survey.max_error if simple else 0)
        return {}, 0

    def screen(self, relation: Relation, allowed: float) -> Relation | None:
        """The relation with its tolerance, if its error stays within `allowed` on the domain."""
        share = 0.15 if relation.input_mode == 1 else 0
        tolerance, leaves = self.tolerance_of(relation.law().formula, allowed, share)
        if leaves and relation.input_mode == 1 and not relation.premises:
            premises = self._stay_inside(relation, self.screen_points(relation.sources))
            return self.screen(replace(relation, premises=premises), allowed) if premises else None
        return replace(relation, tolerance=tolerance) if tolerance else None

    def tolerance_of(self, formula: str, allowed: float, share: float) -> tuple[float, bool]:
        """0 unless it holds on that share of the domain; and whether follow-ups lack answers."""
        law, numerics, program = (
            Law(formula, self.rounding / 10),
            self.survey.numerics,
            self.program,
        )
        everywhere = self.screen_points(*law.layout(numerics))
        points = meeting(law, program, numerics, everywhere)
        if len(points) < 8 or (errors(law, program, numerics, points[-60:]) > allowed).any():
            return 0, False
        found = errors(law, program, numerics, points)
        if (found > allowed).any() or self._fails_at_jumps(law, allowed):
            return 0, False
        # Ties between two sources put a follow-up such as x - y on a lone undefined point.
        few = 0.1 if points.shape[1] > program.size and not program.confined else 0.01
        leaves = bool((found == UNDEFINED_OUTSIDE).mean() > few)
        defined = self._defined ** law.layout(numerics)[0]
        if (found >= 0).sum() < max(8, share * defined * len(everywhere)):
            return 0, leaves
        if share and np.isnan(found).mean() > 1 - 0.4 * defined:
            return 0, leaves
        if (worst := np.nanmax(found)) > self.rounding:
            # A series is no better far from 0. A law that is belongs to the function's asymptote.
            further = errors(law, program, numerics, 8 * points[-200:])
            if 0 <= 20 * np.nan_to_num(further, nan=-1).max() < worst:
                return 0, leaves
        tolerance = max(self.rounding, 4 * worst)
        return float(f"1e{math.ceil(math.log10(tolerance) - 1e-9)}"), leaves

    def _fails_at_jumps(self, law: Law, allowed: float) -> bool:
        """Rounding can put a few follow-ups on the wrong side of a jump, but not most."""
        jumps, numerics = self.survey.jumps[:, None], self.survey.numerics
        if not len(jumps) or law.layout(numerics) != (1, False):
            return False
        jumps = meeting(law, self.program, numerics, jumps[self.program.contains(jumps)])
        error = 1e-14 * abs(jumps).max(initial=0)
        without_rounding = np.vectorize(
            lambda value: recognise(value, error).value if np.isfinite(value) else value, [float]
        )
        program = self.program.through(lambda f, rows: f(without_rounding(rows)))
        found = errors(law._replace(tolerance=np.inf), program, numerics, jumps)
        return 2 * int((found > allowed).sum()) > len(jumps)

    def _stay_inside(self, relation: Relation, points: np.ndarray) -> list[Polynomial]:
        """The premises that keep every follow-up in the domain."""
        premises: list[Polynomial] = []
        for run in reversed(relation.runs):
            for element, bounds in zip(run, self.program.config.domain, strict=True):
                for sign, bound in zip((1, -1), bounds, strict=True):
                    premise = {term: sign * weight for term, weight in element.items()}
                    premise[()] = premise.get((), 0) - sign * bound
                    holds = value_at(premise, list(points.T)) >= 0
                    if not holds.all() and any(premise):
                        premises.append({term: value for term, value in premise.items() if value})
                        points = points[holds]
        return premises

    def _leads_within_a_run(self) -> list[Monomial]:
        values = self.program.at(self.sample(self.program.box, _ROWS))
        values = values[np.isfinite(values).all(axis=1)]
        basis = monomials(self.program.outputs, self.highest_degree(2, 3))
        if len(values) < 2 * len(basis):
            return []
        found = algebra.dependences(values, basis, 100 * self.rounding)
        return [item.support[-1] for item in found if self.program.outputs > 1]


def _variables(relation: Relation) -> set[int]:
    return {index for term in relation.claim for index in term}
