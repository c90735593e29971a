"""The forms of law beyond an affine pair, and the order in which they are tried.

Each form has endless variants, so only the simplest law of a kind is kept.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations, product
from typing import Any

import numpy as np

from mutamorph.stages.discover.constants import exact
from mutamorph.stages.discover.findings import Findings, run_along
from mutamorph.stages.discover.fitting import Fitter, Found
from mutamorph.stages.discover.form import Degrees, Form, Group, up_to
from mutamorph.stages.discover.mixing import distinct_groups
from mutamorph.stages.discover.relation import Kind, Statement, written
from mutamorph.stages.discover.settings import ALGEBRAIC, TWO_SOURCES, WITH_INPUTS
from mutamorph.stages.discover.solver import Solver

_SHORT, _LONG = 8, 20
"""The most terms of a law; and of the only two-input law of a function of one number."""
_CURVES: dict[int, list[tuple[int, ...]]] = {
    2: list(product((0, 1, -1, 2, -2), (0, 1, -1, 2, -2), (1, 2, -1, -2))),
    3: list(product((0,), (0, 3, -3), (0, 3), (1, 4, -4))),
}
"""Coefficients from the constant up. The cubics are powers and Chebyshev polynomials."""
_SUM, _BOTH = ["Y", "X + Y"], ["Y", "X - Y", "X + Y"]
_PRODUCT, _RATIO = ["Y", "X*Y"], ["Y", "X/Y", "X*Y"]
_ADDITIONS = {
    "X + Y + X*Y": "",
    "X + Y - X*Y": "",
    "X*Y/(X + Y)": "",
    "(X + Y)/(1 + X*Y)": "",
    "(X + Y)/(1 - X*Y)": "X*Y < 1",
    "(X*Y - 1)/(X + Y)": "X + Y > 0",
    "(X*Y + 1)/(X + Y)": "",
    "X*Y/(X*Y + (1 - X)*(1 - Y))": "",
    "sqrt(X**2 + Y**2)": "",
    "X + Y + 2*sqrt(X*Y)": "",
    "X*sqrt(1 + Y**2) + Y*sqrt(1 + X**2)": "",
    "X*sqrt(1 - Y**2) + Y*sqrt(1 - X**2)": "X**2 + Y**2 <= 1",
    "X*Y - sqrt((1 - X**2)*(1 - Y**2))": "X + Y >= 0",
    "X*Y + sqrt((X**2 - 1)*(Y**2 - 1))": "",
    "log(exp(X) + exp(Y))": "",
}
"""Addition as other coordinates see it, g(g'(X) + g'(Y)) for elementary g, and where that holds."""
_SUBTRACTIONS = {
    ("sqrt(X**2 - Y**2)", "sqrt(X**2 + Y**2)"): "X**2 >= Y**2",
    ("X*Y/(Y - X)", "X*Y/(X + Y)"): "",
}
_NESTED = ["X + f(Y)", "f(X) + f(Y)", "X*f(Y)", "(f(X) + f(Y))/2"]
_VIEWS = ["exp({f})", "log({f})", "{f}/({u})", "{f}*({u})", "tan({f})", "2**{f}", "10**{f}"]
"""What may have a law where the output `f` at `u` itself has none."""


_LINEAR_WITH_INPUTS = (Degrees(1, 1), Degrees(1, 2))
_HIGH = {
    3: (Degrees(4), Degrees(6, each=(2, 2, 2))),
    4: (Degrees(3), Degrees(4), Degrees(6, each=(2, 2, 1, 1))),
}
"""By the number of runs."""


class _Search:
    """Forms in which `X` and `Y` stand for the elements in `group` of two inputs."""

    def __init__(self, findings: Findings, fitter: Fitter, group: Group) -> None:
        self.findings, self.fitter, self.group = findings, fitter, group
        self.size = fitter.program.size
        self.origins = findings.origins()

    def form(
        self, name: str, maps: list[str], degrees: tuple[Degrees, ...], origin: int = 0
    ) -> Form:
        centre = self.origins[origin]

        def element(text: str, index: int) -> str:
            if index not in self.group:
                return f"x{index}"
            if text in ("X", "Y") or not centre[index]:
                return text.replace("X", f"x{index}").replace("Y", f"y{index}")
            at = f"({exact(centre[index])})"
            moved = text.replace("X", f"(x{index} - {at})").replace("Y", f"(y{index} - {at})")
            return f"{moved} + {at}"

        runs = [tuple(element(text, index) for index in range(self.size)) for text in ["X", *maps]]
        return Form(name, tuple(runs), degrees)

    def centred(self, name: str, maps: list[str], degree: int, first: int = 0) -> list[Form]:
        """About each centre of symmetry. These are the forms that a truncated series may have."""
        origins = range(first, len(self.origins))
        forms = [self.form(name, maps, up_to(degree), origin) for origin in origins]
        return [form._replace(may_be_rough=True) for form in dict.fromkeys(forms)]

    def viewed(self, form: Form, view: str) -> Form:
        inputs = [run[self.group[0]] for run in form.runs]
        return form._replace(views=tuple(view.replace("{u}", item) for item in inputs))

    def first(self, forms: Iterable[Form], most_terms: int = _SHORT) -> Found | None:
        """The first law that reads well, or else the shortest."""
        others = []
        for form in forms:
            if found := self.fitter.solve(form, most_terms):
                if found.terms <= (_SHORT if found.is_explicit else 3) and found.cost < 50:
                    return found
                others.append(found)
        return min(others, key=lambda found: found.cost, default=None)

    def two_sources(self) -> tuple[list[Found], bool]:
        """And whether one of them is short, and holds neither inputs nor thresholds."""
        most = _LONG if self.size == 1 else _SHORT
        (plain, *moved), (both, *both_moved) = (
            self.centred(TWO_SOURCES, maps, degree) for maps, degree in [(_SUM, 3), (_BOTH, 2)]
        )
        high = [self.form(TWO_SOURCES, maps, _HIGH[len(maps) + 1]) for maps in (_BOTH, _SUM)]
        sums = self.first([plain, both, *high, *moved, *both_moved], most)
        ratios = [] if sums else [self.form(TWO_SOURCES, _RATIO, up_to(2))]
        products = self.first([*self.centred(TWO_SOURCES, _PRODUCT, 2), *ratios])
        found = list(filter(None, [sums, products]))
        is_scalar = self.size == self.fitter.program.outputs == 1
        nested = [self.form(TWO_SOURCES, ["Y", text], up_to(1)) for text in _NESTED * is_scalar]
        if any(item.terms <= (_SHORT if item.is_explicit else 4) for item in found):
            has_steps = len(self.findings.solver.survey.jumps) > 1
            return _worth_reading([*found, self.first(nested * has_steps)]), True
        if len(self.group) > 1 or self.group[0] in self.fitter.program.integers:
            return found, False
        sides = [plain._replace(side=side, may_be_rough=False) for side in (1, -1) * is_scalar]
        other_sum = self.fitter.best(self._other_sums(up_to(3)), _SHORT)
        others = [other_sum or self.first(self._last_resorts(), most), self.first(nested)]
        others += [self.first([form]) for form in sides]
        return _worth_reading(found + others), False

    def _other_sums(self, degrees: tuple[Degrees, ...], table: Any = _ADDITIONS) -> Iterator[Form]:
        for maps, condition in table.items():
            form = self.form(TWO_SOURCES, ["Y", *np.atleast_1d(maps).tolist()], degrees)
            where = condition.replace("X", f"x{self.group[0]}").replace("Y", f"y{self.group[0]}")
            yield form._replace(condition=where)

    def _last_resorts(self) -> Iterator[Form]:
        if self.size > 2:
            return
        for mixed in [Degrees(1, 2), Degrees(1, 4), Degrees(2, 2), Degrees(3, 3, (1, 1, 1))]:
            for maps in (_SUM, _PRODUCT, _BOTH):
                yield self.form(TWO_SOURCES, maps, (mixed,))
        for view, maps in product(_VIEWS, (_SUM, _BOTH, _PRODUCT)):
            degrees = (*up_to(3), *_HIGH[len(maps) + 1], Degrees(1, 2))
            yield self.viewed(self.form(TWO_SOURCES, maps, degrees), view)
        if self.size == 1:
            yield from self._other_sums(up_to(2), _SUBTRACTIONS)
            yield from self._other_sums((*_HIGH[3][1:], Degrees(1, 2)))

    def curved(self, degrees: dict[int, int]) -> Found | None:
        """Where x**2 has a law, that of x**3 is the next of the same family."""
        # Near 0, x + x**2 is too close to x to be a test.
        is_tiny = abs(self.findings.solver.survey.windows[0]).max() < 0.03
        for power, degree in degrees.items():
            curves = _CURVES[power] if self.size == 1 else [(0,) * power + (1,)]
            texts = [
                written({(0,) * n: weight for n, weight in enumerate(curve) if weight}, "X")
                for curve in curves
                if not (is_tiny and curve[1])
            ]
            forms = [
                form._replace(degrees=form.degrees[-1:])
                for text in texts
                for form in self.centred(f"2_1_1_{power}_", [text.replace(".0", "")], degree)
            ]
            if found := self.fitter.best(forms, 6):
                return found
        return None

    def triples(self, degree: int) -> list[Found | None]:
        findings, (element,) = self.findings, self.group
        period, unit = findings.period(element), findings.solver.survey.units[element]
        parts = [period / 2, -period / 2, period / 4] if period else []
        steps = [[(1, step), (1, 2 * step)] for step in [unit, *parts[2:]]]
        doublings = [
            [(1, step), (2, -origin[element])]
            for origin, step in product(self.origins, [*parts, unit, unit / 2])
        ]

        def forms(sets: list[list[tuple[int, float]]]) -> Iterator[Form]:
            for maps in sets:
                # If one run is a known function of the source, three say no more than two.
                if not any(self.is_known(*item) for item in maps):
                    texts = [f"{slope}*X + ({exact(offset)})" for slope, offset in maps]
                    yield self.centred("3_1_1_1_", texts, degree)[0]

        return [self.fitter.best(forms(sets), 5) for sets in (steps, doublings)]

    def is_known(self, slope: float, offset: float) -> bool:
        run = run_along(self.size, self.group[0], slope, offset)
        return self.findings.closure.covers(run, explicitly=True)

    def algebraic(self) -> list[Found | None]:
        inverse = self.form(ALGEBRAIC, ["1/X"], up_to(2))
        maps = ["sqrt(1 - X**2)", "(1 - X)/(1 + X)", "X/(X - 1)"]
        forms = [inverse, *(self.form(ALGEBRAIC, [text], up_to(1)) for text in maps)]
        if self.size > 1 or self.fitter.program.outputs > 1:
            return [self.first(forms[:1], 3)]
        forms.insert(1, inverse._replace(side=1))
        return [self.first(forms, 3), self.first([self.form(ALGEBRAIC, ["f(X)"], up_to(1))])]

    def with_inputs(self) -> list[Found | None]:
        """Reflections, and recurrences in one or two steps."""
        step, two_steps, *reflections = (
            self.form(WITH_INPUTS, maps, _LINEAR_WITH_INPUTS)
            for maps in (["X + 1"], ["X + 1", "X + 2"], ["-X"], ["1 - X"], ["1/X"], ["2*X"])
        )
        steps = [step, two_steps, *(self.viewed(step, view) for view in _VIEWS[:2])]
        known = [self.is_known(-1, 0), self.is_known(-1, 1), False, self.is_known(2, 0)]
        unknown = [form for form, is_known in zip(reflections, known, strict=True) if not is_known]
        return [None if self.is_known(1, 1) else self.first(steps, 10), self.first(unknown)]


def _worth_reading(options: list[Found | None]) -> list[Found]:
    """A long law stays only if there is no other."""
    found = list(filter(None, options))
    short = [item for item in found if item.terms <= _SHORT]
    return short or sorted(found, key=lambda item: item.cost)[:1]


def search_forms(findings: Findings, kinds: list[Kind]) -> list[Statement]:
    fitter, program = Fitter(findings.solver), findings.solver.program
    types, everything = program.config.types, tuple(range(program.size))

    def top_degree(runs: int, input_degree: int) -> int:
        form = (runs, 1, "=", input_degree)
        return max((kind.degree for kind in kinds if kind[:4] == form), default=0)

    whole = _Search(findings, fitter, everything)
    degrees = (Degrees(1, 2), Degrees(1, 3), Degrees(1, 4), Degrees(2, 2))
    # Every follow-up has some law with inputs if the function is rational or a root.
    closed = (
        fitter.solve(whole.form(WITH_INPUTS, [], degrees), 10) if WITH_INPUTS in types else None
    )
    one: list[Found | None] = [closed]
    two: list[Found | None] = []
    is_settled, ignored = False, _ignored(findings.solver)
    for group in distinct_groups(findings):
        if ignored & set(group):
            continue
        search, is_plain = _Search(findings, fitter, group), is_settled
        found: list[Found] = []
        if TWO_SOURCES in types and not is_settled:
            found, is_plain = search.two_sources()
            two += found
            is_settled = is_plain and group == everything and "+" in str(found[0].statements)
        one.append(search.curved({n: top_degree(2, n) for n in (2, 3) if top_degree(2, n)}))
        if len(group) == 1:
            is_linear = is_plain and bool(found) and found[0].degree == 1
            one += search.triples(top_degree(3, 1)) if top_degree(3, 1) and not is_linear else []
            is_real = group[0] in program.reals
            one += search.algebraic() if ALGEBRAIC in types and is_real and not closed else []
            one += search.with_inputs() if WITH_INPUTS in types and not (closed or is_plain) else []
    if program.size > 1 and top_degree(3, 1) and not closed:
        one.append(fitter.best(_steps_in_two_elements(findings, top_degree(3, 1)), 4))
    statements = (item for found in one + two if found for item in found.statements)
    return list(dict.fromkeys(statements))


def _ignored(solver: Solver) -> set[int]:
    """The elements on which no output depends."""
    points = solver.screen_points(1)[-200:]
    changed = np.where(
        np.eye(points.shape[1], dtype=bool)[:, None], np.roll(points, 1, axis=0), points
    )
    outputs = np.nan_to_num(solver.program.at(np.concatenate([points[None], changed])))
    return set(np.flatnonzero((outputs[1:] == outputs[0]).all(axis=(1, 2))).tolist())


def _steps_in_two_elements(findings: Findings, degree: int) -> Iterator[Form]:
    """Three corners of a square, as in Pascal's rule, and two steps in every element."""
    units = findings.solver.survey.units
    steps = np.diag(units)
    pairs = list(permutations(steps, 2))
    shifts = [*pairs, *((first, first + second) for first, second in pairs), (units, 2 * units)]
    for pair in shifts:
        runs = [
            tuple(f"x{index} + {exact(step)}" for index, step in enumerate(shift))
            for shift in (0 * units, *pair)
        ]
        yield Form("3_1_1_1_", tuple(runs), up_to(degree))
