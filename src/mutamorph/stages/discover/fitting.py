"""Given any runs as text, finds the polynomial that their outputs and inputs satisfy.

The monomials are the columns of a matrix over sampled points, and a law is a null vector of it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from mutamorph.stages.discover import algebra
from mutamorph.stages.discover.checking import Law, Runs, meeting
from mutamorph.stages.discover.conditions import weakest_conditions
from mutamorph.stages.discover.constants import UNNAMED, recognise
from mutamorph.stages.discover.form import Degrees, Form, symbolic
from mutamorph.stages.discover.formulas import parse
from mutamorph.stages.discover.relation import (
    Monomial,
    Polynomial,
    Statement,
    comparison,
    expression,
    monomials,
    output_names,
    weights_by_term,
    written,
)
from mutamorph.stages.discover.solver import Solver

_ROWS = 256
_MOST_MONOMIALS = 110


class Found(NamedTuple):
    statements: list[Statement]
    terms: int
    degree: int
    is_explicit: bool
    """Whether it can be solved for the last run."""
    cost: float


class Fitter:
    def __init__(self, solver: Solver) -> None:
        self.solver, self.program, self.numerics = solver, solver.program, solver.survey.numerics
        self.names = ["f"] if self.program.is_large else output_names(self.program.outputs)
        self._samples: dict[Any, Runs] = {}
        self._sources: dict[Any, Any] = {}

    def best(self, forms: Iterable[Form], most_terms: int) -> Found | None:
        """The laws of the form that reads best."""
        options = filter(None, (self.solve(form, most_terms) for form in forms))
        return min(options, key=lambda found: (-len(found.statements), found.cost), default=None)

    def solve(self, form: Form, most_terms: int) -> Found | None:
        """The laws of the lowest degree that use every run and hold on the domain."""
        views = form.views or ("{f}",) * len(form.runs)
        outputs = [
            view.format(f=f"{name}({', '.join(run)})")
            for view, run in zip(views, form.runs, strict=True)
            for name in self.names
        ]
        if form.views and not self._is_defined(outputs[0]):
            return None
        variables = sorted(set(re.findall(r"\b[xy]\d\b", " ".join(outputs))))
        columns: dict[Any, tuple[np.ndarray, np.ndarray]] = {}
        for window, degrees in product(self._windows(form), form.degrees):
            inputs = variables if degrees.inputs else []
            if not (basis := _basis(len(inputs), len(form.runs), len(self.names), degrees)):
                continue
            if (key := (window.tobytes(), len(inputs))) not in columns:
                columns[key] = self._columns(form, inputs + outputs, window)
            values, floor = columns[key]
            claims = self._claims(form, values, floor, window, basis, len(inputs))
            options = [
                self._checked(form, inputs + outputs, values, *fitted)
                for fitted in claims
                if 1 < len(fitted[0]) <= most_terms
            ]
            if found := sorted(filter(None, options), key=lambda item: item.cost):
                kept = [item.statements[0] for item in found[: len(self.names)]]
                return found[0]._replace(statements=kept)
        return None

    def _is_defined(self, view: str) -> bool:
        """A law of log(f) must not leave out in silence where f is negative."""
        points = self.solver.screen_points(1)[-200:]
        runs = Runs(self.program, self.numerics, points, self._sources)
        viewed = runs.by_point(runs(parse(view)[1]).value)
        plain = runs.by_point(next(iter(runs.made.values()))[1].value)
        return bool((np.isfinite(viewed).all(axis=0) >= np.isfinite(plain).all(axis=0)).all())

    def _windows(self, form: Form) -> list[np.ndarray]:
        windows = self.solver.survey.windows
        if self.program.is_large:
            return [self.program.box]
        if form.side:
            shares = [0.8, 1] if form.side > 0 else [0, 0.2]
            windows = [*windows, self.program.box]
            windows = [item[:, :1] + np.outer(np.ptp(item, axis=1), shares) for item in windows]
        return list({item.tobytes(): item for item in windows}.values())

    def _columns(
        self, form: Form, texts: list[str], window: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each point at which all are defined, and the size at which each is noise."""
        # A loop may take as long as its input is large, so x**3 is tried nearer to 0.
        reach = 10 * (abs(window).max(axis=1) + 10 * self.solver.survey.lengths)
        for _ in range(1 if self.program.is_large or form.side else 40):
            runs = self._sample(window, reach, form.condition)
            last = [runs(parse(text)[1]).value for text in form.runs[-1] if "f" not in text]
            too_far = [
                np.sum(abs(item) > most) > 0.3 * _ROWS
                for item, most in zip(last, reach, strict=False)
            ]
            if len(too_far) < self.program.size or not any(too_far):
                break
            window = window / (1 + np.array(too_far)[:, None])
        parts = [runs(parse(text)[1]) for text in texts]
        if len({np.shape(part.value) for part in parts}) > 1:
            return np.empty((0, len(texts))), np.zeros(len(texts))
        values, sizes = (
            np.array([item.T.ravel()[: 4 * _ROWS] for item in kind]).T
            for kind in zip(*parts, strict=True)
        )
        defined = (abs(values) < 1e60).all(axis=1) & np.isfinite(sizes).all(axis=1)
        floor = (sizes - abs(values))[defined].clip(min=0)
        return values[defined], floor.min(axis=0, initial=np.inf)

    def _sample(self, window: np.ndarray, reach: np.ndarray, condition: str) -> Runs:
        if (key := (window.tobytes(), reach.tobytes(), condition)) not in self._samples:
            window = window.copy()
            window[self.program.integers] = np.trunc(window[self.program.integers])
            points = self.solver.sample(window, _ROWS * (8 if condition else 1), 2)
            if condition:
                law = Law(f"if {condition} then 0 = 0", 0)
                points = meeting(law, self.program, self.numerics, points)[:_ROWS]
            program = self.program
            if not program.is_large:
                program = program.through(
                    lambda f, rows: f(np.where(abs(rows) > reach, np.nan, rows))
                )
            self._samples[key] = Runs(program, self.numerics, points)
        return self._samples[key]

    def _claims(
        self,
        form: Form,
        values: np.ndarray,
        floor: np.ndarray,
        window: np.ndarray,
        basis: Sequence[Monomial],
        inputs: int,
    ) -> Iterator[tuple[Polynomial, float]]:
        solver, width = self.solver, len(self.names)
        if inputs and not self.program.reals:
            values = np.unique(values, axis=0)
        if len(values) < max(20, 2 * len(basis)):
            return
        limit = solver.limit if form.may_be_rough else 100 * solver.rounding
        last = values.shape[1] - width
        for dependence in algebra.dependences(values, basis, limit):
            claim, allowed = solver.fit(values, dependence, floor, window, last, True)
            used = {index for term in claim for index in term}
            runs = {(index - inputs) // width for index in used if index >= inputs}
            if len(runs) == len(form.runs) and (len(runs) > 1 or min(used) < inputs):
                yield claim, allowed if form.may_be_rough else solver.rounding
            elif len(runs) > 1 and not form.has_two_sources:
                return  # Fewer runs say as much.

    def _checked(
        self, form: Form, texts: list[str], values: np.ndarray, claim: Polynomial, allowed: float
    ) -> Found | None:
        last = len(texts) - len(self.names)
        first = last - len(self.names) * (len(form.runs) - 1)
        degree = max(sum(index >= first for index in term) for term in claim)
        costs = [recognise(weight).cost for weight in claim.values()]
        has_two_sources, is_named = form.has_two_sources, max(costs) < UNNAMED
        if len(form.runs) == 3 and degree > 1 and not (has_two_sources or is_named):
            return None
        used = values[:, sorted({index for term in claim for index in term})]
        is_linear = max(map(len, claim)) == 1
        has_cases = not is_linear and algebra.is_piecewise(used, self.solver.rounding)
        is_explicit = all(sum(index >= last for index in term) <= 1 for term in claim)
        may_be_product = has_two_sources and is_named and not form.views
        may_be_explicit = has_two_sources or (len(form.runs) > 1 and (first or form.views))
        if has_cases and not (may_be_product or (is_explicit and may_be_explicit)):
            return None
        rough = f"{written(claim, [f'({text})' for text in texts])} = 0"
        conditions, tolerance = weakest_conditions(self.solver, form, rough, allowed)
        if not tolerance:
            return None
        variables = list(map(symbolic, texts))
        factors = _factors(claim, first) if (has_cases or first) and is_named else [claim]
        powers = [max(sum(index >= last for index in term) for term in item) for item in factors]
        if len(factors) == 1:
            formula, terms = comparison(factors[0], last, "=", variables), len(factors[0])
        elif set(powers) == {1} and all(max(map(len, item)) == 1 for item in factors):
            # A product only lists cases, which is a law if each one gives the last output.
            formula = f"Eq({sp.Mul(*(expression(item, variables) for item in factors))}, 0)"
            terms, costs = len(factors) + 2, costs[:4]
        else:
            return None
        if conditions:
            parts = [f"({item})" for item in conditions] if len(conditions) > 1 else conditions
            formula = f"Implies({' & '.join(parts)}, {formula})"
        name = form.type + str(degree) * form.type.endswith("_")
        cost = len(formula) / 10 + sum(3 + np.log10(max(item, 1)) for item in costs)
        weights = weights_by_term(claim, texts)
        statement = Statement(formula, name, tolerance, coefficients=weights)
        return Found([statement], terms, degree, max(powers) == 1, cost)


def _factors(claim: Polynomial, first: int) -> list[Polynomial]:
    """Its factors that hold an output, or the claim itself if it has no others."""
    variables = sp.symbols(f"v:{max(map(max, filter(None, claim))) + 1}")
    whole = expression(claim, variables)
    if not all(weight.is_Rational for weight in sp.Poly(whole, variables).coeffs()):
        return [claim]
    factors = [
        {
            tuple(np.repeat(range(len(powers)), powers).tolist()): float(weight)
            for powers, weight in sp.Poly(factor, variables).terms()
        }
        for factor, _ in sp.factor_list(whole)[1]
    ]
    kept = [item for item in factors if max(map(max, filter(None, item))) >= first]
    return kept if len(factors) > 1 else [claim]


@cache
def _basis(inputs: int, runs: int, width: int, degrees: Degrees) -> list[Monomial]:
    """The inputs' variables come first. It is empty if it would be too long to solve for."""
    outputs = [
        tuple(inputs + index for index in term)
        for term in monomials(runs * width, degrees.outputs if runs * width < 13 else 1)
        if all(
            sum(index // width == run for index in term) <= most
            for run, most in enumerate(degrees.each)
        )
    ]
    terms = [a + b for a, b in product(monomials(inputs, degrees.inputs), outputs)]
    is_solvable = len(terms) <= (_MOST_MONOMIALS if width == 1 else 45)
    return sorted(terms, key=lambda term: (len(term), term)) if is_solvable else []
