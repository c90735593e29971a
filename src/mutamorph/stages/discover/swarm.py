"""AutoMR's search: a particle swarm over the input and output coefficients together."""

from typing import NamedTuple

import numpy as np

from mutamorph.stages.discover.algebra import products
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import Kind, monomials
from mutamorph.stages.discover.settings import SwarmConfig

_SOURCES = 100
_ATTRACTION = 1.49445


class Candidate(NamedTuple):
    inputs: np.ndarray
    """Follow-ups by elements by monomials of the source."""
    outputs: np.ndarray
    """A weight for each monomial of the runs' outputs."""
    cost: float


def run_swarm(
    program: Program, kind: Kind, config: SwarmConfig, rng: np.random.Generator
) -> Candidate:
    """One swarm, with every particle's calls made in one batch."""
    input_basis = monomials(program.size, kind.input_degree)
    output_basis = monomials(kind.runs * program.outputs, kind.degree)
    shape = (kind.runs - 1, program.size, len(input_basis))
    split = int(np.prod(shape))
    degrees = np.array([*map(len, input_basis * (shape[0] * shape[1])), *map(len, output_basis)])
    owner = np.concatenate(
        [np.repeat(range(shape[0]), split // shape[0]), [-1] * len(output_basis)]
    )
    is_top = degrees == np.where(owner < 0, kind.degree, kind.input_degree)
    limits = np.where(degrees == 0, 10, 2)

    def rounded(points: np.ndarray) -> np.ndarray:
        points[..., program.integers] = points[..., program.integers].round()
        return points

    sources = rounded(rng.uniform(program.box[:, 0], program.box[:, 1], (_SOURCES, program.size)))
    source_terms, source_outputs = products(sources, input_basis), program.at(sources)

    def legal(positions: np.ndarray) -> np.ndarray:
        positions = np.where(degrees == 0, positions, positions.round()).clip(-limits, limits)
        for group in range(-1, shape[0]):
            top = is_top & (owner == group)
            vanished = (positions[:, top] == 0).all(axis=1, keepdims=True) & top
            positions[vanished] = rng.choice([-1, 1], vanished.sum())
        return positions

    def costs(positions: np.ndarray) -> np.ndarray:
        inputs = np.moveaxis(positions[:, :split].reshape(-1, *shape) @ source_terms.T, -1, 1)
        if kind.input_mode > 1:
            edge = program.box[:, 1 if kind.input_mode == 2 else 0]
            inputs = inputs + rng.random(inputs.shape) * (edge - inputs)
        followups = program.at(rounded(inputs)).reshape(len(positions), _SOURCES, -1)
        outputs = np.dstack([np.tile(source_outputs, (len(positions), 1, 1)), followups])
        totals = (products(outputs, output_basis) @ positions[:, split:, None])[..., 0]
        if kind.sense != "=":
            return 1 - (totals > 0 if kind.sense == ">=" else totals < 0).mean(axis=1)
        cost = np.nansum(abs(totals), axis=1)
        return np.where(np.isnan(totals).any(axis=1), 10 * (cost + 1), cost)

    positions = legal(rng.uniform(-limits, limits, (config.particles, len(limits))))
    velocities = np.zeros_like(positions)
    bests, best_costs = positions.copy(), costs(positions)
    for step in range(config.iterations):
        pulls = _ATTRACTION * rng.random((2, *positions.shape))
        velocities *= 0.9 - 0.5 * (step / config.iterations) ** 2
        velocities += pulls[0] * (bests - positions)
        velocities += pulls[1] * (bests[best_costs.argmin()] - positions)
        positions = legal(positions + velocities)
        current = costs(positions)
        better = current < best_costs
        bests[better], best_costs[better] = positions[better], current[better]
    best = bests[best_costs.argmin()]
    return Candidate(best[:split].reshape(shape), best[split:], float(best_costs.min()))
