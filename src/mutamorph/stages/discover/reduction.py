"""The last phase: simplest first, keep a relation unless it follows from those already kept."""

from itertools import groupby

import numpy as np

from mutamorph.stages.discover.closure import Closure, affine_matrix, is_affine_pair
from mutamorph.stages.discover.implication import is_implied
from mutamorph.stages.discover.relation import Relation, source


def reduce(relations: list[Relation], box: np.ndarray, lengths: np.ndarray) -> list[Relation]:
    relations = sorted({item.formula(): item for item in relations}.values(), key=_order)
    equalities = [item for item in relations if item.sense == "=" and item.input_mode == 1]
    orderings = [item for item in relations if item.input_mode > 1]
    ignored = _ignored_elements(orderings)
    closure = Closure(lengths)
    kept: list[Relation] = []
    for _, group in groupby(filter(is_affine_pair, equalities), key=lambda item: item.runs):
        if members := closure.unknown(list(group)):
            closure.add(members)
            if not any(_same_family(members[0], other) for other in kept):
                kept += members
    kept += [item for item in equalities if not is_affine_pair(item)]
    kept = [item for item in kept if item.is_readable and not _changed(item) & ignored]
    for relation in orderings:
        if not is_implied(relation, [item for item in kept if item.input_mode > 1], box):
            kept.append(relation)
    for relation in relations:
        if relation.sense == "=" or relation.input_mode > 1:
            continue
        restates_equality = is_affine_pair(relation) and closure.covers(relation.runs[1])
        if not restates_equality and not is_implied(relation, kept, box):
            kept.append(relation)
    return kept


def _order(relation: Relation) -> tuple[object, ...]:
    """Among orderings, one on every element goes first: it implies those on one."""
    is_ordering = relation.input_mode > 1
    change: tuple[float, ...] = ()
    if is_affine_pair(relation):
        matrix = affine_matrix(relation.runs[1])[1:]
        stretch, shift = abs(matrix[:, 1:]).sum(axis=1).max(), abs(matrix[:, 0]).sum()
        change = stretch, float(f"{shift:.6g}"), int((matrix[:, 1:] < 0).sum())
    form = relation.sources, len(relation.runs), relation.input_degree, relation.sense != "="
    premises = -len(relation.premises) if is_ordering else 0
    is_lower_bound = not is_ordering and relation.sense == ">="
    return form, relation.degree, relation.input_mode, premises, change, is_lower_bound


def _same_family(relation: Relation, other: Relation) -> bool:
    """Whether the two follow-ups are the same change in different sizes."""
    other_output = other.partial and max(other.claim) != max(relation.claim)
    if not other.family or other.degree > relation.degree or other_output:
        return False
    identity = np.eye(relation.size + 1)
    changes = [(affine_matrix(item.runs[1]) - identity).ravel() for item in (relation, other)]
    first, second = (change / change[abs(change).argmax()] for change in changes)
    keeps_direction = (np.diag(affine_matrix(relation.runs[1])) > 0).all()
    return bool(keeps_direction and np.allclose(first, second, atol=1e-9 + 10 * other.tolerance))


def _ignored_elements(orderings: list[Relation]) -> set[int]:
    """Those on which no output depends."""
    flat = [item for item in orderings if item.sense == "=" and item.degree == 1]
    outputs = [(index, min(item.claim)) for item in flat for index in _changed(item)]
    return {
        index
        for index, _ in outputs
        if len({output for other, output in outputs if other == index}) == flat[0].outputs
    }


def _changed(relation: Relation) -> set[int]:
    original = source(relation.size)
    return {i for run in relation.runs for i, element in enumerate(run) if element != original[i]}
