"""What a search has found so far, and the landmarks that this gives the rest of it."""

from dataclasses import replace

import numpy as np

from mutamorph.stages.discover.closure import Closure, affine_matrix, is_affine_pair
from mutamorph.stages.discover.constants import recognise
from mutamorph.stages.discover.families import with_family
from mutamorph.stages.discover.relation import Relation, Run, run_from, source
from mutamorph.stages.discover.solver import Solver


class Findings:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.relations: list[Relation] = []
        self.closure = Closure(solver.survey.lengths)
        self.source = source(solver.program.size)

    def solve_pair(self, rows: np.ndarray, degree: int, window: np.ndarray) -> list[Relation]:
        """The relations of an affine follow-up, unless they follow from known ones."""
        run = run_from(rows)
        if self.closure.covers(run):
            return []
        return self.closure.unknown(self.solver.solve([self.source, run], degree, window))

    def add_pair(self, relations: list[Relation], window: np.ndarray) -> None:
        """Takes all the equalities of one affine follow-up."""
        if relations:
            first = with_family(relations[0], self.solver, window)
            relations = [first, *(replace(item, family=first.family) for item in relations[1:])]
            self.relations += relations
            self.closure.add(relations)

    def pairs(self) -> list[tuple[Relation, np.ndarray, np.ndarray]]:
        """Each affine two-run equality, with its follow-up's matrix and offset."""
        chosen = [item for item in self.relations if is_affine_pair(item) and item.sense == "="]
        matrices = [affine_matrix(item.runs[1])[1:] for item in chosen]
        return [(item, m[:, 1:], m[:, 0]) for item, m in zip(chosen, matrices, strict=True)]

    def period(self, element: int) -> float | None:
        """The least shift of one element that has a linear relation while its neighbours do not."""
        shifts = [
            abs(offset[element])
            for relation, matrix, offset in self.pairs()
            if relation.degree == 1 and not relation.family
            if np.array_equal(matrix, np.eye(len(matrix))) and np.count_nonzero(offset) == 1
        ]
        return min(filter(None, shifts), default=None)

    def origins(self) -> list[np.ndarray]:
        """0, the points that known reflections and scalings leave in place, and a jump."""
        program = self.solver.program
        origins = [np.zeros(program.size)]
        combined = origins[0].copy()
        for _, matrix, offset in reversed(self.pairs()):
            slopes = np.diag(matrix)
            if np.array_equal(matrix, np.diag(slopes)) and (moved := slopes != 1).any():
                combined[moved] = offset[moved] / (1 - slopes[moved])
                origins.insert(1, combined.copy())
        origins += list(self.solver.survey.jumps[:1, None])
        firsts = np.sort(np.unique(np.round(origins, 9) + 0.0, axis=0, return_index=True)[1])
        return [origins[index] for index in firsts[:3]]


def tidy(rows: np.ndarray) -> np.ndarray:
    """Clears the rounding from coefficients that were computed from exact ones."""
    rows = np.array(rows, dtype=float)
    rows[abs(rows) < 1e-15 * abs(rows).max(axis=-1, keepdims=True)] = 0
    values = [recognise(value, 3e-15 * abs(value)).value for value in rows.flat]
    return np.reshape(values, rows.shape)


def along(size: int, element: int, slope: float, offset: float) -> np.ndarray:
    """The rows of the affine follow-up that changes one element."""
    rows = np.eye(size, size + 1, 1)
    rows[element, [0, element + 1]] = offset, slope
    return rows


def run_along(size: int, element: int, slope: float, offset: float) -> Run:
    return run_from(tidy(along(size, element, slope, offset)))
