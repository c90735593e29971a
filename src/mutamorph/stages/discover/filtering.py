"""The second phase: no candidate may fail on fresh points, or on integers, halves and edges."""

import math
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from mutamorph.core.progress import progress
from mutamorph.core.seeding import derive_seed
from mutamorph.stages.discover.checking import (
    GUARD_POINTS,
    Numerics,
    errors,
    meet_premises,
    points_for,
)
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.relation import Relation

_CHUNK = 25_000


def confirm(
    candidates: list[Relation], program: Program, numerics: Numerics, seed: int
) -> list[Relation]:
    shift = np.random.default_rng(derive_seed(seed, "filter")).random(2 * program.size)

    @cache
    def fresh(sources: int, rounds: int) -> np.ndarray:
        count = program.config.points * rounds
        return points_for(numerics, sources, count, shift[: sources * program.size])

    # Relations share their sources, and those of several outputs share their follow-ups too.
    @lru_cache(maxsize=4 * (program.config.points // _CHUNK + 3))
    def outputs(points: bytes) -> np.ndarray:
        return program(np.frombuffer(points).reshape(-1, program.size))

    def evaluate(points: np.ndarray) -> np.ndarray:
        return outputs(points.tobytes())

    confirmed = []
    for relation in progress(candidates, "Testing relations", unit="relation"):
        law = relation.law()
        # What the generated tests will do must pass too.
        unrestricted = points_for(numerics, relation.sources, GUARD_POINTS)
        guard = meet_premises(law, unrestricted)
        found = errors(law, evaluate, numerics, guard)
        if (found > law.tolerance).any():
            continue
        gaps, tested = int((~(found >= 0)).sum()), 0
        share = len(meet_premises(law, unrestricted[-1000:])) / len(unrestricted[-1000:])
        points = fresh(relation.sources, math.ceil(1 / max(share, 0.1)))
        for chunk in _chunks(meet_premises(law, points)):
            found = errors(law, evaluate, numerics, chunk)
            if (found > law.tolerance).any():
                break
            tested += int((found >= 0).sum())
        else:
            confirmed.append(replace(relation, points=tested, gaps=gaps))
    return confirmed


def _chunks(points: np.ndarray) -> list[np.ndarray]:
    return np.array_split(points, len(points) // _CHUNK + 1)
