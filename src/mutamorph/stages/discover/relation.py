"""A relation as numbers, and as a formula."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from mutamorph.stages.discover.checking import Law
from mutamorph.stages.discover.constants import UNNAMED, exact, recognise
from mutamorph.stages.discover.settings import TWO_SOURCES

Monomial = tuple[int, ...]
"""The variables multiplied: `()` is 1, and `(0, 0, 1)` is the first squared times the second."""
Polynomial = dict[Monomial, float]
Run = list[Polynomial]
"""One input of the program. Its variables are the elements of x, then those of y."""
MODES = {"=": 1, ">=": 2, "<=": 3}
OPPOSITE = {"=": "=", ">=": "<=", "<=": ">="}


class Kind(NamedTuple):
    """A relation type, such as 2_1_1_1_1."""

    runs: int
    input_mode: int
    sense: str
    input_degree: int
    degree: int

    @classmethod
    def parse(cls, name: str) -> Self:
        runs, input_mode, output_mode, input_degree, degree = map(int, name.split("_"))
        return cls(runs, input_mode, list(MODES)[output_mode - 1], input_degree, degree)


@cache
def monomials(variables: int, degree: int) -> tuple[Monomial, ...]:
    return tuple(
        monomial
        for power in range(degree + 1)
        for monomial in combinations_with_replacement(range(variables), power)
    )


def terms_at(polynomial: Polynomial, values: Sequence[Any]) -> list[Any]:
    return [
        math.prod((values[index] for index in monomial), start=weight)
        for monomial, weight in polynomial.items()
    ]


def value_at(polynomial: Polynomial, values: Sequence[Any]) -> Any:
    # The constant goes last, as it does when the printed formula is evaluated.
    return sum(reversed(terms_at(polynomial, values)), start=0 * values[0])


def inputs_at(runs: Sequence[Run], points: np.ndarray) -> np.ndarray:
    """The inputs of every run, as points by runs by elements."""
    inputs = [[value_at(element, list(points.T)) for element in run] for run in runs]
    return np.array(inputs).transpose(2, 0, 1)


def source(size: int, number: int = 0) -> Run:
    return [{(size * number + index,): 1.0} for index in range(size)]


def run_from(rows: Any, degree: int = 1) -> Run:
    """A run from a row of coefficients for each element, in the order of `monomials`."""
    basis = monomials(len(rows), degree)
    return [
        {monomial: float(weight) for monomial, weight in zip(basis, row, strict=True) if weight}
        for row in rows
    ]


def degree_of(polynomials: Iterable[Polynomial]) -> int:
    return max((len(monomial) for item in polynomials for monomial in item), default=0)


def symbols(size: int) -> list[sp.Symbol]:
    return [sp.Symbol(f"{letter}{index}") for letter in "xy" for index in range(size)]


def expression(polynomial: Polynomial, values: Sequence[Any]) -> sp.Expr:
    exactly = {monomial: exact(weight) for monomial, weight in polynomial.items()}
    return sp.Add(*terms_at(exactly, values))


@dataclass
class Relation:
    """Where each premise is at least 0, `claim` compares to 0 as `sense` says."""

    runs: list[Run]
    outputs: int
    claim: Polynomial
    """Its variables are the outputs of the first run, then those of the second, and so on."""
    sense: str = "="
    premises: list[Polynomial] = field(default_factory=list)
    input_mode: int = 1
    partial: bool = False
    """Some other output has no relation for these runs."""
    family: str = ""
    """`shift` or `scale`, if every other size of that change has a relation of this form too."""
    general: str = ""
    """The whole family as a formula in `c`, if one is known."""
    tolerance: float = 0.0
    points: int = 0
    gaps: int = 0
    """On how many of the generated test's points some run gives no finite number."""

    @property
    def size(self) -> int:
        return len(self.runs[0])

    @property
    def sources(self) -> int:
        used = [index for run in self.runs for item in run for term in item for index in term]
        return max(used) // self.size + 1

    @property
    def degree(self) -> int:
        return degree_of([self.claim])

    @property
    def input_degree(self) -> int:
        return degree_of(element for run in self.runs for element in run)

    @property
    def type(self) -> str:
        if self.sources == 2 and self.input_mode == 1:
            return TWO_SOURCES
        parts = len(self.runs), self.input_mode, MODES[self.sense], self.input_degree, self.degree
        return "_".join(map(str, parts))

    @property
    def cost(self) -> float:
        """How much there is to read."""
        parts = [self.claim, *(element for run in self.runs for element in run)]
        weights = [weight for part in parts for weight in part.values()]
        minuses = sum(weight < 0 for weight in weights[len(self.claim) :])
        constants = sum(3 + math.log10(max(recognise(weight).cost, 1)) for weight in weights)
        return round(10 * len(self.premises) + constants + minuses / 2, 6)

    def is_explicit(self, run: int = -1) -> bool:
        """Whether the claim is linear in that run's outputs, and so can be solved for them."""
        run %= len(self.runs)
        return max(sum(index // self.outputs == run for index in term) for term in self.claim) == 1

    @property
    def is_readable(self) -> bool:
        """Any algebraic function obeys long polynomials, which tell a reader nothing."""
        if self.degree == 1:
            return True
        if len(self.runs) == 3 and self.sources == 1:
            named = all(recognise(weight).cost < UNNAMED for weight in self.claim.values())
            return named and len(self.claim) <= 5
        if len(self.runs) == 4 and sum(3 * self.outputs in term for term in self.claim) > 2:
            return False
        return len(self.claim) <= (8 if self.is_explicit() else 6)

    def law(self) -> Law:
        return Law(
            self.sources,
            lambda *point: [[value_at(element, point) for element in run] for run in self.runs],
            lambda *outputs: terms_at(self.claim, outputs),
            self.sense,
            lambda *point: [value_at(premise, point) for premise in self.premises],
            self.tolerance,
        )

    def calls(self) -> list[sp.Expr]:
        names = ["f"] if self.outputs == 1 else [f"f{index}" for index in range(self.outputs)]
        inputs = [[expression(item, symbols(self.size)) for item in run] for run in self.runs]
        return [sp.Function(name)(*run) for run in inputs for name in names]

    def formula(self) -> str:
        """As SymPy reads it. Terms with the last run stand on the left."""
        last = self.outputs * (len(self.runs) - 1)
        text = _comparison(self.claim, last, self.sense, self.calls())
        if not self.premises:
            return text
        first = self.size if self.input_mode > 1 else 0
        conditions = [_condition(item, first, symbols(self.size)) for item in self.premises]
        if len(conditions) > 1:
            return f"Implies({' & '.join(f'({item})' for item in conditions)}, {text})"
        return f"Implies({conditions[0]}, {text})"

    def to_json(self) -> str:
        def pairs(polynomial: Polynomial) -> list[Any]:
            return list(polynomial.items())

        runs = [list(map(pairs, run)) for run in self.runs]
        premises = list(map(pairs, self.premises))
        lists = {"runs": runs, "claim": pairs(self.claim), "premises": premises}
        return json.dumps(asdict(self) | lists)

    @classmethod
    def from_json(cls, text: str) -> Self:
        def polynomial(pairs: list[Any]) -> Polynomial:
            return {tuple(monomial): weight for monomial, weight in pairs}

        fields = json.loads(text)
        fields["runs"] = [list(map(polynomial, run)) for run in fields["runs"]]
        fields["premises"] = list(map(polynomial, fields["premises"]))
        return cls(**fields | {"claim": polynomial(fields["claim"])})


def _comparison(polynomial: Polynomial, first: int, sense: str, values: Sequence[Any]) -> str:
    """Terms with a variable from `first` on go to the left, and the others to the right."""
    left = {term: weight for term, weight in polynomial.items() if term and term[-1] >= first}
    right = {term: -weight for term, weight in polynomial.items() if term not in left}
    sides = [sp.sstr(expression(side, values), full_prec=False) for side in (left, right)]
    return f"Eq({sides[0]}, {sides[1]})" if sense == "=" else f" {sense} ".join(sides)


def _condition(premise: Polynomial, first: int, values: Sequence[Any]) -> str:
    if premise[max(premise)] > 0:
        return _comparison(premise, first, ">=", values)
    return _comparison({term: -weight for term, weight in premise.items()}, first, "<=", values)


def readable(formula: str) -> str:
    """SymPy's notation as people write it: `if y0 >= x0 then f(y0) = f(x0)`."""
    for name, template in {"Implies(": "if {} then {}", "Eq(": "{} = {}"}.items():
        if formula.startswith(name):
            inner = formula[len(name) : -1]
            comma = next(
                index
                for index, letter in enumerate(inner)
                if letter == "," and inner.count("(", 0, index) == inner.count(")", 0, index)
            )
            return template.format(readable(inner[:comma]), readable(inner[comma + 2 :]))
    return formula.replace("**", "^").replace(" & ", " and ")
