"""Two-run equalities whose follow-up changes several elements: swaps, scalings and rotations."""

from functools import cache
from itertools import combinations, permutations, product

import numpy as np

from mutamorph.stages.discover.findings import Findings, tidy
from mutamorph.stages.discover.polish import Probe


def distinct_groups(findings: Findings) -> list[tuple[int, ...]]:
    """The groups of elements, less those that a known swap turns into an earlier one."""
    swaps = [
        abs(matrix).argmax(axis=1)
        for _, matrix, _ in findings.pairs()
        if np.count_nonzero(matrix) == len(matrix)
    ]
    groups = _element_groups(findings.solver.program.size)
    return [
        group
        for index, group in enumerate(groups)
        if not any(tuple(sorted(swap[list(group)])) in groups[:index] for swap in swaps)
    ]


def distinct_elements(findings: Findings) -> list[int]:
    return [group[0] for group in distinct_groups(findings) if len(group) == 1]


def _element_groups(size: int) -> list[tuple[int, ...]]:
    """Sets of elements to change together: all, each half, each alone."""
    everything = tuple(range(size))
    halves = [everything[: size // 2], everything[size // 2 :]] if size % 2 == 0 else []
    return list(dict.fromkeys([everything, *halves, *((index,) for index in everything)]))


def search_mixing(findings: Findings, probe: Probe, degree: int) -> None:
    solver = findings.solver
    size = solver.program.size
    identity = np.eye(size)
    matrices = _sparse_matrices(size)
    rows = [
        np.column_stack([shift * solver.survey.units, identity]) for shift in _shifts(size)
    ] + _about_origins(findings, matrices)
    _offer(findings, probe, np.array(rows), degree)
    if degree == 1:
        # A centre that no single element reveals: start in the middle, and let the offsets move.
        middle = probe.window.mean(axis=1)
        starts = [np.column_stack([middle - item @ middle, item]) for item in matrices[:16]]
        moved = probe.polish(np.array(starts)[:, None], 1, np.ptp(probe.window, axis=1) / 4)
        _offer(findings, probe, moved[:, 0], 1)
    # Along a line of constant or evenly changing output, endless shears would hold.
    has_ridge = any(item.family == "shift" and item.degree == 1 for item in findings.relations)
    has_dense = any(np.count_nonzero(matrix) > size for _, matrix, _ in findings.pairs())
    if size == 2 and not has_ridge and not has_dense:
        # Rotations and shears come in families too.
        rows = _about_origins(findings, _dense_matrices())
        _offer(findings, probe, np.array(rows), degree, just_one=True)


def _about_origins(findings: Findings, matrices: list[np.ndarray]) -> list[np.ndarray]:
    origins = findings.origins()[:2]
    return [np.column_stack([at - item @ at, item]) for item in matrices for at in origins]


def _offer(
    findings: Findings, probe: Probe, rows: np.ndarray, degree: int, *, just_one: bool = False
) -> None:
    scores = probe.scores(probe.outputs(rows[:, None]), degree)
    for candidate in rows[scores < findings.solver.limit + 1e-6]:
        found = findings.solve_pair(tidy(candidate), degree, probe.window)
        findings.add_pair(found, probe.window)
        if found and just_one:
            return


def _shifts(size: int) -> list[np.ndarray]:
    if size > 4:
        return [np.isin(range(size), group) * 1.0 for group in _element_groups(size)]
    steps = (0, 1, -1, 2, -2, 3, -3) if size == 2 else (0, 1, -1)
    shifts = [np.array(item) for item in product(steps, repeat=size) if np.count_nonzero(item) > 1]
    forward = [item for item in shifts if item[np.flatnonzero(item)[0]] > 0]
    return sorted(forward, key=lambda item: abs(item).sum())


@cache
def _sparse_matrices(size: int) -> list[np.ndarray]:
    """Each element of the follow-up is a multiple of one element of the source. Simplest first."""
    identity = np.eye(size)
    groups = [item for n in range(1, size + 1) for item in combinations(range(size), n)]
    if size <= 4:
        orders = list(permutations(range(size)))
    else:
        swaps = [{a: b, b: a} for a, b in combinations(range(size), 2)]
        orders = [tuple(swap.get(index, index) for index in range(size)) for swap in swaps]
        orders += [tuple(np.roll(range(size), size // 2))]
    matrices = [identity[list(order)] for order in orders]
    matrices += [
        np.diag(np.where(np.isin(range(size), group), factor, 1.0))
        for factor in (-1, 2)
        for group in groups
    ]
    if size == 2:
        factors = [*product((1, -1, 2, -2, 0.5), repeat=2), (4, 2), (2, 4)]
        matrices += [np.diag(pair)[::way] for pair in factors for way in (1, -1)]
    distinct = {(item + 0.0).tobytes(): item + 0.0 for item in matrices if (item != identity).any()}
    return sorted(distinct.values(), key=_complexity)


@cache
def _dense_matrices() -> list[np.ndarray]:
    matrices = [np.reshape(item, (2, 2)) for item in product((1.0, 0, -1, 2, -2), repeat=4)]
    return sorted(
        (
            item
            for item in matrices
            if np.count_nonzero(item) > 2 and abs(np.linalg.det(item)) > 0.5
        ),
        key=_complexity,
    )


def _complexity(matrix: np.ndarray) -> tuple[float, ...]:
    entries = matrix[matrix != 0]
    stretch = abs(np.log2(abs(entries))) + 0.1 * (abs(entries) < 1)
    moved = (matrix != np.eye(len(matrix))).any(axis=1).sum()
    return stretch.max(), (entries < 0).sum(), stretch.sum(), moved
