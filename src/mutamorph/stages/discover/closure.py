"""Which affine follow-ups are mere compositions of known ones."""

import numpy as np

from mutamorph.stages.discover.relation import Relation, Run

_MOST_MAPS = 1500
_DEPTH = 6


def affine_matrix(run: Run, variables: int | None = None) -> np.ndarray:
    """A row for the constant 1, then one for each element; likewise the columns."""
    matrix = np.zeros((len(run) + 1, (variables or len(run)) + 1))
    matrix[0, 0] = 1
    for row, element in enumerate(run, 1):
        for monomial, weight in element.items():
            matrix[row, monomial[0] + 1 if monomial else 0] = weight
    return matrix


def is_affine_pair(relation: Relation) -> bool:
    return len(relation.runs) == 2 and relation.sources == 1 and relation.input_degree == 1


class Closure:
    """A relation that gives the follow-up's output outright can be chained freely.

    One that leaves a choice, such as a sign, is used at most once in a chain.
    """

    def __init__(self, lengths: np.ndarray) -> None:
        self._scale = np.concatenate([[1], lengths])
        self._steps: list[np.ndarray] = []
        self._links: list[np.ndarray] = []
        self._free: list[np.ndarray] = []
        self._maps = np.eye(len(self._scale))[None]
        self._periods = np.empty((0, len(lengths)))
        self._slack = 1e-8
        self._by_output: dict[frozenset[int], Closure] = {}

    def add(self, relations: list[Relation]) -> None:
        """Takes all the equalities of one follow-up."""
        if not relations[0].partial:
            self._add(relations)
            return
        for relation in relations:
            self._of_output(relation)._add([relation])

    def unknown(self, relations: list[Relation]) -> list[Relation]:
        """Those equalities of one follow-up that do not follow."""
        if not relations or self.covers(run := relations[0].runs[1]):
            return []
        return [
            item for item in relations if not (item.partial and self._of_output(item).covers(run))
        ]

    def _of_output(self, relation: Relation) -> "Closure":
        """A relation of one output chains only with others of that output."""
        outputs = frozenset(index for term in relation.claim for index in term)
        return self._by_output.setdefault(outputs, Closure(self._scale[1:]))

    def _add(self, relations: list[Relation]) -> None:
        first = relations[0]
        matrix = self._matrix(first.runs[1])
        self._slack = max(self._slack, 10 * first.tolerance)
        invertible = abs(np.linalg.det(matrix)) > 1e-9
        for side in (1, 0) if invertible else (1,):
            explicit = all(relation.is_explicit(side) for relation in relations)
            chain = self._steps if explicit else self._links
            chain.append(matrix if side else np.linalg.inv(matrix))
        if first.family == "shift":
            self._free.append(matrix[1:, 0])
        self._grow()

    def covers(self, run: Run, *, explicitly: bool = False) -> bool:
        matrix = self._matrix(run)
        if self._holds(matrix[None], () if explicitly else self._free):
            return True
        if explicitly or not self._links:
            return False
        near = self._maps[:60]
        near = near[abs(np.linalg.det(near)) > 1e-9]
        before = np.concatenate([link @ near for link in self._links])
        before = before[abs(np.linalg.det(before)) > 1e-9]
        return self._holds(matrix @ np.linalg.inv(before), self._free)

    def _matrix(self, run: Run) -> np.ndarray:
        return affine_matrix(run) * self._scale / self._scale[:, None]

    def _holds(self, matrices: np.ndarray, free: list[np.ndarray] | tuple[()]) -> bool:
        """Whether any is a known map, up to whole periods and any move in the free directions."""
        known, asked = _keys(self._maps[:, 1:, 1:]), _keys(matrices[:, 1:, 1:])
        mine, theirs = np.nonzero(abs(known[:, None] - asked) < 1e-9)
        offsets = matrices[theirs, 1:, 0] - self._maps[mine, 1:, 0]
        periods = self._periods
        if len(free):
            turned = np.concatenate([self._maps[:60, 1:, 1:] @ way for way in free])
            across = np.eye(turned.shape[1]) - np.linalg.pinv(turned, rcond=1e-9) @ turned
            offsets, periods = offsets @ across, _independent(periods @ across)
        if len(periods):
            offsets = offsets - (offsets @ np.linalg.pinv(periods)).round() @ periods
        slack = self._slack * (1 + abs(matrices[theirs, 1:, 0]).max(axis=1, initial=0))
        return bool((abs(offsets).max(axis=1, initial=0) < slack).any())

    def _grow(self) -> None:
        if not self._steps:
            return
        steps = np.array(self._steps)
        maps = frontier = self._maps[:1]
        for _ in range(_DEPTH):
            grown = (steps[None] @ frontier[:, None]).reshape(-1, *maps.shape[1:])
            everything = np.concatenate([maps, grown])
            firsts = np.sort(np.unique(_keys(everything).round(7), return_index=True)[1])
            count, maps = len(maps), everything[firsts[:_MOST_MAPS]]
            if not len(frontier := maps[count:]):
                break
        self._maps = maps
        shifts = maps[abs(maps[:, 1:, 1:] - np.eye(len(self._scale) - 1)).max(axis=(1, 2)) < 1e-9]
        self._periods = _independent(shifts[:, 1:, 0])


def _keys(matrices: np.ndarray) -> np.ndarray:
    """One number for each matrix, different for different matrices but by a remote chance."""
    flat = matrices.reshape(len(matrices), matrices.shape[1] * matrices.shape[2])
    return flat @ np.sin(np.arange(1, flat.shape[1] + 1) ** 2)


def _independent(vectors: np.ndarray) -> np.ndarray:
    """The earliest vectors that span them all."""
    chosen, rest = [], vectors.copy()
    while len(long := np.flatnonzero(np.linalg.norm(rest, axis=1) > 1e-4)):
        chosen.append(long[0])
        way = rest[long[0]] / np.linalg.norm(rest[long[0]])
        rest -= np.outer(rest @ way, way)
    return vectors[chosen]
