"""Finds polynomials that vanish on sampled outputs. Arrays end in rows by variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mutamorph.stages.discover.constants import UNNAMED, recognise
from mutamorph.stages.discover.relation import Monomial, Polynomial, terms_at, value_at
from mutamorph.stages.discover.sampling import spread_points


class Dependence(NamedTuple):
    """The last monomial of `support` is a combination of the others."""

    support: list[Monomial]
    residual: float
    gap: float
    """The residual over the least residual of the others. A mere approximation has no gap."""


class Frame(NamedTuple):
    """Centres and scales outputs, and weighs rows so that no pole outvotes the rest."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray

    def matrix(self, values: np.ndarray, basis: Sequence[Monomial]) -> np.ndarray:
        standard = np.where(self.weights > 0, (values - self.centre) / self.scale, 0)
        return products(np.nan_to_num(standard), basis) * self.weights


def frame(values: np.ndarray, degree: int, *, rough: bool = False) -> Frame:
    """`rough` nearly ignores rows near a pole, where a slightly wrong offset flips the sign."""
    defined = np.isfinite(values).all(axis=-1, keepdims=True)
    count = defined.sum(axis=-2, keepdims=True)
    ordered = np.sort(np.where(defined, values, np.inf), axis=-2)
    least, low, centre, high, most = (
        np.take_along_axis(ordered, ((count - 1).clip(0) * share).astype(int), axis=-2)
        for share in (0, 0.2, 0.5, 0.8, 1)
    )
    scale = np.where(high > low, high - low, most - least) / 2
    scale = np.where(scale > 1e-14 * abs(centre), scale, np.inf)
    largest = abs((values - centre) / scale).max(axis=-1, keepdims=True)
    weights = np.where(defined & (largest < 1e30), (1 + largest**2) ** (-degree / 2), 0)
    if rough:
        weights = np.nan_to_num(weights / (1 + (largest / 3) ** 4))
    return Frame(centre, scale, weights)


def products(values: np.ndarray, basis: Sequence[Monomial]) -> np.ndarray:
    columns: dict[Monomial, np.ndarray] = {(): np.ones(values.shape[:-1])}

    def column(monomial: Monomial) -> np.ndarray:
        if monomial not in columns:
            columns[monomial] = column(monomial[:-1]) * values[..., monomial[-1]]
        return columns[monomial]

    return np.stack([column(monomial) for monomial in basis], axis=-1)


def norms(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))[..., None, :] + 1e-300


def scores(values: np.ndarray, basis: Sequence[Monomial]) -> np.ndarray:
    """For each candidate, a number from 0 to 1 that is near 0 if some polynomial vanishes."""
    view = frame(values, len(basis[-1]), rough=True)
    matrix = view.matrix(values, basis)
    matrix /= norms(matrix)
    least = np.linalg.eigvalsh(matrix.swapaxes(-1, -2) @ matrix)[..., 0]
    enough = (view.weights > 0).sum(axis=(-1, -2)) >= len(basis) + 6
    varies = np.isfinite(view.scale[..., 0, [term[0] for term in basis if term]]).all(axis=-1)
    return np.where(enough & varies, abs(least) ** 0.5, 1)


def divides(factor: Monomial, monomial: Monomial) -> bool:
    return all(factor.count(index) <= monomial.count(index) for index in factor)


def dependences(values: np.ndarray, basis: Sequence[Monomial], limit: float) -> list[Dependence]:
    """The Buchberger-Moeller algorithm: no result is a multiple or a mixture of earlier ones."""
    matrix = frame(values, len(basis[-1])).matrix(values, basis)
    matrix /= norms(matrix)
    # Most candidates have none, which one factorisation shows.
    residuals = abs(np.diagonal(np.linalg.qr(matrix, mode="r")))
    if not _vanishes(residuals[1:], np.minimum.accumulate(residuals)[:-1], limit).any():
        return []
    found: list[Dependence] = []
    free: list[Monomial] = []
    span, least = np.empty((len(matrix), 0)), 1.0
    for monomial, column in zip(basis, matrix.T, strict=True):
        if any(divides(known.support[-1], monomial) for known in found):
            continue
        for _ in range(2):
            column = column - span @ (column @ span)
        residual = float(np.linalg.norm(column))
        if _vanishes(residual, least, limit):
            found.append(Dependence([*free, monomial], residual, residual / least))
        else:
            free.append(monomial)
            span, least = np.column_stack([span, column / residual]), min(least, residual)
    return found


def _vanishes(residual: Any, least: Any, limit: float) -> Any:
    # The square of a near miss also comes close to 0, but no closer than least**2.
    return (residual < limit) & (residual < 3e-3 * least) & (residual < 0.03 * least**2)


def distance(polynomial: Polynomial, values: np.ndarray) -> float:
    """How far a typical row lies from the polynomial's zeros, as a share of the outputs' spread.

    Unlike a residual relative to the terms, it cannot hide behind a large constant in the outputs.
    """
    columns, spreads = list(values.T), frame(values, 1).scale[0]
    slope = np.zeros(len(values))
    for index in np.flatnonzero(np.isfinite(spreads)):
        derivative = {
            term[: term.index(index)] + term[term.index(index) + 1 :]: weight * term.count(index)
            for term, weight in polynomial.items()
            if index in term
        }
        slope += abs(value_at(derivative, columns)) * spreads[index]
    terms = np.array(np.broadcast_arrays(*terms_at(polynomial, columns)))
    miss = abs(terms.sum(axis=0)) + 1e-16 * abs(terms).sum(axis=0)
    return float(np.median(miss / (slope + 1e-300)))


def is_piecewise(values: np.ndarray, limit: float) -> bool:
    """Whether many rows share a plane. A polynomial through them only lists the cases."""
    view = frame(values, 1)
    rows = view.matrix(values, [(), *((index,) for index in range(values.shape[1]))])
    count, width = rows.shape
    picks = spread_points([(0, count - 1)] * (width - 1), range(width - 1), 60).astype(int)
    normals = np.linalg.svd(rows[picks])[2][:, -1]
    return bool((abs(rows @ normals.T) < limit).mean(axis=0).max() > 0.25)


def fit(
    values: np.ndarray, support: list[Monomial], floor: np.ndarray, precision: float, first: int
) -> tuple[Polynomial, float]:
    """The sparsest polynomial on `support` with exact constants, and its costliest constant.

    Its first term of the highest degree in the variables from `first` on gets the weight 1.
    """
    matrix, sizes = products(values, support), products(abs(values) + floor, support) + 1e-140
    kept, pivot = list(range(len(support))), len(support) - 1
    weights = 1 / np.median(sizes, axis=0)
    for _ in range(3):
        scaled = matrix / (sizes @ abs(weights))[:, None]
        while True:
            weights, errors = _least_squares(scaled, {pivot: 1.0}, kept, precision)
            weakest = min(kept, key=lambda index: abs(weights[index]) / (errors[index] + 1e-300))
            if abs(weights[weakest]) > errors[weakest] or weakest == pivot:
                break
            # Among many terms, those that are plainly 0 go at once.
            plain = 0.3 * errors * (len(kept) > 20)
            kept = [
                index for index in kept if index != weakest and abs(weights[index]) >= plain[index]
            ]
    pivot = max(kept, key=lambda index: sum(variable >= first for variable in support[index]))
    scaled *= abs(weights[pivot])
    fixed, cost = {pivot: 1.0}, 1.0
    while unknown := [index for index in kept if index not in fixed]:
        weights, errors = _least_squares(scaled, fixed, kept, precision)
        if not np.isfinite([weights, errors]).all():
            raise np.linalg.LinAlgError
        guesses = {index: recognise(weights[index], errors[index]) for index in unknown}
        best = min(unknown, key=lambda index: guesses[index].cost)
        fixed[best], cost = guesses[best].value, max(cost, min(guesses[best].cost, UNNAMED))
    return {support[index]: fixed[index] for index in kept if fixed[index]}, cost


def _least_squares(
    matrix: np.ndarray, fixed: dict[int, float], kept: list[int], precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and their errors. A series' error does not average out, so rows earn no credit."""
    weights, errors = np.zeros((2, matrix.shape[1]))
    weights[list(fixed)] = list(fixed.values())
    if free := [index for index in kept if index not in fixed]:
        scale = norms(matrix[:, free])[0]
        inverse = np.linalg.pinv(matrix[:, free] / scale, rcond=1e-15) / scale[:, None]
        for _ in range(2):
            weights[free] -= inverse @ (matrix @ weights)
        rounding = precision * np.linalg.norm(abs(matrix) @ abs(weights))
        miss = max(np.linalg.norm(matrix @ weights), rounding / 2)
        errors[free] = 3 * miss * np.linalg.norm(inverse, axis=1)
    return weights, errors
