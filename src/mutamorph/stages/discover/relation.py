"""A relation as numbers, and as a formula."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from mutamorph.stages.discover.checking import Law
from mutamorph.stages.discover.constants import UNNAMED, exact, recognise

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


def output_names(outputs: int) -> list[str]:
    return ["f"] if outputs == 1 else [f"f{index}" for index in range(outputs)]


def written(polynomial: Polynomial, names: Sequence[str]) -> str:
    terms = [
        "*".join([repr(float(weight))] * (weight != 1 or not term) + [names[i] for i in term])
        for term, weight in reversed(polynomial.items())
    ]
    return " + ".join(terms) or "0"


@cache
def symbols(size: int) -> list[sp.Symbol]:
    return [sp.Symbol(f"{letter}{index}") for letter in "xy" for index in range(size)]


def expression(polynomial: Polynomial, values: Sequence[Any]) -> sp.Expr:
    exactly = {monomial: exact(weight) for monomial, weight in polynomial.items()}
    return sp.Add(*terms_at(exactly, values))


def weights_by_term(claim: Polynomial, values: Sequence[Any]) -> str:
    names = list(map(str, values))
    return json.dumps({"*".join(names[i] for i in term) or "1": claim[term] for term in claim})


class Statement(NamedTuple):
    """A relation as it is printed, and from then on tested."""

    relation: str
    type: str
    tolerance: float
    family: str = ""
    general: str = ""
    coefficients: str = ""
    points: int = 0
    gaps: int = 0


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
        if len(self.runs) == 3:
            named = all(recognise(weight).cost < UNNAMED for weight in self.claim.values())
            return named and len(self.claim) <= 5
        return len(self.claim) <= (8 if self.is_explicit() else 6)

    def law(self) -> Law:
        """In decimals, which is far quicker to write than `formula`."""
        names = list(map(str, symbols(self.size)))
        runs = [", ".join(written(element, names) for element in run) for run in self.runs]
        calls = [f"{name}({run})" for run in runs for name in output_names(self.outputs)]
        claim = f"{written(self.claim, calls)} {self.sense} 0"
        conditions = " and ".join(f"{written(item, names)} >= 0" for item in self.premises)
        return Law(f"if {conditions} then {claim}" if conditions else claim, self.tolerance)

    def statement(self) -> "Statement":
        coefficients = weights_by_term(self.claim, self.calls())
        return Statement(
            self.formula(), self.type, self.tolerance, self.family, self.general, coefficients
        )

    def calls(self) -> list[sp.Expr]:
        inputs = [[expression(item, symbols(self.size)) for item in run] for run in self.runs]
        return [sp.Function(name)(*run) for run in inputs for name in output_names(self.outputs)]

    def formula(self) -> str:
        """As SymPy reads it. Terms with the last run stand on the left."""
        last = self.outputs * (len(self.runs) - 1)
        text = comparison(self.claim, last, self.sense, self.calls())
        if not self.premises:
            return text
        first = self.size if self.input_mode > 1 else 0
        conditions = [_condition(item, first, symbols(self.size)) for item in self.premises]
        if len(conditions) > 1:
            return f"Implies({' & '.join(f'({item})' for item in conditions)}, {text})"
        return f"Implies({conditions[0]}, {text})"


def comparison(polynomial: Polynomial, first: int, sense: str, values: Sequence[Any]) -> str:
    """Terms with a variable from `first` on go to the left, and the others to the right."""
    left = {term: weight for term, weight in polynomial.items() if term and term[-1] >= first}
    right = {term: -weight for term, weight in polynomial.items() if term not in left}
    parts = [expression(side, values) for side in (left, right)]
    if len(left) > 1 and sense == "=":
        # `(2 - a**2)*b = a**2` reads better than the same with halves.
        content, rest = parts[0].primitive()
        is_explicit = all(sum(index >= first for index in term) == 1 for term in left)
        parts = [sp.factor_terms(rest) if is_explicit else rest, parts[1] / content]
    sides = [sp.sstr(part, full_prec=False) for part in parts]
    return f"Eq({sides[0]}, {sides[1]})" if sense == "=" else f" {sense} ".join(sides)


def _condition(premise: Polynomial, first: int, values: Sequence[Any]) -> str:
    if premise[max(premise)] > 0:
        return comparison(premise, first, ">=", values)
    return comparison({term: -weight for term, weight in premise.items()}, first, "<=", values)
