"""The second phase: no candidate may fail on fresh points, or on integers, halves and edges."""

from dataclasses import replace
from functools import cache

import numpy as np

from mutamorph.discover.checking import GUARD_POINTS, Setting, errors, meet_premises, points_for
from mutamorph.discover.program import Program
from mutamorph.discover.relation import Relation
from mutamorph.progress import progress
from mutamorph.seeding import derive_seed

_CHUNK = 25_000


def confirm(
    candidates: list[Relation], program: Program, setting: Setting, seed: int
) -> list[Relation]:
    shift = np.random.default_rng(derive_seed(seed, "filter")).random(2 * program.size)

    @cache
    def fresh(sources: int) -> np.ndarray:
        count = program.config.points
        return points_for(setting, sources, count, shift[: sources * program.size])

    sources = {chunk.tobytes(): program(chunk) for chunk in _chunks(fresh(1)) if candidates}

    def evaluate(points: np.ndarray) -> np.ndarray:
        known = sources.get(points.tobytes())
        return program(points) if known is None else known

    confirmed = []
    for relation in progress(candidates, "Testing relations", unit="relation"):
        law = relation.law()
        # What the generated tests will do must pass too.
        guard = meet_premises(law, points_for(setting, relation.sources, GUARD_POINTS))
        found = errors(law, program, setting, guard)
        if (found > law.tolerance).any():
            continue
        gaps, tested = int((~(found >= 0)).sum()), 0
        for chunk in _chunks(meet_premises(law, fresh(relation.sources))):
            found = errors(law, evaluate, setting, chunk)
            if (found > law.tolerance).any():
                break
            tested += int((found >= 0).sum())
        else:
            confirmed.append(replace(relation, points=tested, gaps=gaps))
    return confirmed


def _chunks(points: np.ndarray) -> list[np.ndarray]:
    return np.array_split(points, len(points) // _CHUNK + 1)
