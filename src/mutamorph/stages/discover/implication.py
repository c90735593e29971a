"""Asks z3 whether linear relations, applied at a few related inputs, imply another."""

from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np
import z3

from mutamorph.stages.discover.closure import affine_matrix
from mutamorph.stages.discover.constants import exact
from mutamorph.stages.discover.relation import Polynomial, Relation

_MOST_INPUTS = 40
_MOST_ORDERED = 14
_MOST_FACTS = 600


def is_implied(target: Relation, known: list[Relation], box: np.ndarray) -> bool:
    if target.input_degree > 1:
        return False
    size, width = target.size, target.outputs
    inputs = [affine_matrix(run, 2 * size) for run in target.runs]
    places = {_key(matrix): index for index, matrix in enumerate(inputs)}
    names = [f"v{index}" for index in range(2 * size)]

    def place(matrix: np.ndarray) -> int:
        if _key(matrix) not in places:
            places[_key(matrix)] = len(inputs)
            inputs.append(matrix)
        return places[_key(matrix)]

    def elements(at: int) -> list[str]:
        terms = [(), *((index,) for index in range(2 * size))]
        return [_sum(dict(zip(terms, row, strict=True)), names) for row in inputs[at][1:]]

    def inside(at: int) -> list[str]:
        pairs = zip(elements(at), box, strict=True)
        return [f"(<= {_number(low)} {item} {_number(high)})" for item, (low, high) in pairs]

    def claim(relation: Relation, at: list[int]) -> str:
        outputs = [f"o{index}_{output}" for index in at for output in range(width)]
        return f"({relation.sense} {_sum(relation.claim, outputs)} 0)"

    facts = [*inside(0), *inside(1), f"(not {claim(target, list(range(len(target.runs))))})"]
    facts += [f"(>= {_sum(premise, names)} 0)" for premise in target.premises]
    usable = [item for item in known if _outputs(item) & _outputs(target) and _is_usable(item)]
    chained = [item for item in usable if item.sources == 1 and not item.premises]
    for matrix in inputs:
        for relation in chained if len(facts) < _MOST_FACTS else []:
            maps = [affine_matrix(run) for run in relation.runs]
            for role in (item for item in maps if abs(np.linalg.det(item)) > 1e-9):
                runs = np.array(maps) @ np.linalg.solve(role, matrix)
                if len(inputs) < _MOST_INPUTS or all(_key(run) in places for run in runs):
                    facts.append(claim(relation, list(map(place, runs))))
    for relation in (item for item in usable if item.input_mode > 1):
        for pair in permutations(range(min(len(inputs), _MOST_ORDERED)), 2):
            values = elements(pair[0]) + elements(pair[1])
            conditions = [*inside(pair[0]), *inside(pair[1])]
            conditions += [f"(>= {_sum(premise, values)} 0)" for premise in relation.premises]
            conditions += [
                f"(= {_sum(element, values)} {value})"
                for element, value in zip(relation.runs[1], values[size:], strict=True)
            ]
            facts.append(f"(=> (and {' '.join(conditions)}) {claim(relation, list(pair))})")
    names += [f"o{at}_{output}" for at in range(len(inputs)) for output in range(width)]
    return _is_impossible(names, facts)


def _outputs(relation: Relation) -> set[int]:
    return {index % relation.outputs for term in relation.claim for index in term}


def _is_usable(relation: Relation) -> bool:
    """Rounded irrational weights could contradict each other, and then imply anything."""
    if relation.input_mode > 1 or relation.input_degree > 1:
        return relation.input_degree == 1
    return relation.degree == 1 and all(exact(item).is_Rational for item in relation.claim.values())


def _is_impossible(names: list[str], facts: list[str]) -> bool:
    solver = z3.SimpleSolver()
    solver.set("rlimit", 2_000_000)
    declarations = "".join(f"(declare-const {name} Real)" for name in names)
    solver.from_string(declarations + "".join(f"(assert {fact})" for fact in facts))
    return solver.check() == z3.unsat


def _key(matrix: np.ndarray) -> tuple[str, ...]:
    return tuple(f"{value + 0.0:.9g}" for value in np.where(abs(matrix) < 1e-13, 0, matrix).flat)


@cache
def _number(value: float) -> str:
    fraction = Fraction(float(value))
    if abs((near := fraction.limit_denominator(10**6)) - fraction) <= 1e-14 * abs(fraction):
        fraction = near
    size = f"(/ {abs(fraction.numerator)}.0 {fraction.denominator}.0)"
    return f"(- {size})" if fraction < 0 else size


def _sum(polynomial: Polynomial, values: list[str]) -> str:
    terms = [
        f"(* 1.0 {_number(weight)} {' '.join(values[index] for index in term)})"
        for term, weight in polynomial.items()
        if weight
    ]
    return f"(+ 0.0 0.0 {' '.join(terms)})"
