"""No relation may fail on fresh points, or on integers, halves and edges."""

import math
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from mutamorph.core.seeding import derive_seed
from mutamorph.stages.discover.checking import Law, errors, is_gap, meeting
from mutamorph.stages.discover.program import Program
from mutamorph.stages.discover.reduction import reduce
from mutamorph.stages.discover.relation import Relation, Statement
from mutamorph.stages.discover.sampling import GUARD_POINTS, points_for
from mutamorph.stages.discover.survey import Survey

_CHUNK = 25_000


def confirmed(
    relations: list[Relation],
    statements: list[Statement],
    program: Program,
    survey: Survey,
    seed: int,
) -> list[Statement]:
    """Those that hold and follow from no other that holds. It tests the formulas as printed."""
    numerics = survey.numerics
    shift = np.random.default_rng(derive_seed(seed, "filter")).random(2 * program.size + 1)
    # Laws share the outputs at their sources, and often at their follow-ups.
    calls: defaultdict[Any, dict[Any, Any]] = defaultdict(dict)

    @cache
    def points(sources: int, factor: bool, rounds: int) -> np.ndarray:
        count, start = (program.config.points * rounds, shift) if rounds else (GUARD_POINTS, 0.25)
        return points_for(numerics, sources, count, start, factor=factor)

    def tested(law: Law) -> tuple[int, int]:
        """On how many fresh points it holds, or 0, and its gaps in the generated tests."""
        layout = law.layout(numerics)
        guard = meeting(law, program, numerics, everywhere := points(*layout, 0))
        found = errors(law, program, numerics, guard)
        if (found > law.tolerance).any():
            return 0, 0
        gaps, count, share = int(is_gap(found).sum()), 0, len(guard) / len(everywhere)
        fresh = points(*layout, math.ceil(1 / max(share, 0.1)))
        fresh = meeting(law, program, numerics, fresh)
        # From the end, the chunks of laws with and without a factor hold the same sources.
        for end in range(len(fresh), 0, -_CHUNK):
            chunk = fresh[max(end - _CHUNK, 0) : end]
            shared = calls[hash(chunk[:, : layout[0] * program.size].tobytes())]
            found = errors(law, program, numerics, chunk, shared)
            if (found > law.tolerance).any():
                return 0, 0
            count += int((found >= 0).sum())
        return count, gaps

    @cache
    def confirm(item: Statement) -> Statement:
        count, gaps = tested(Law(item.relation, item.tolerance))
        if item.general and not (count and tested(Law(item.general, item.tolerance))[0]):
            item = item._replace(general="")
        return item._replace(points=count, gaps=gaps)

    while True:
        kept = reduce(relations, program.box, survey.lengths)
        results = [confirm(item.statement()) for item in kept]
        failed = [item for item, result in zip(kept, results, strict=True) if not result.points]
        if not failed:
            break
        relations = [item for item in relations if item not in failed]
    equalities = sum(item.sense == "=" and item.input_mode == 1 for item in kept)
    results[equalities:equalities] = map(confirm, statements)
    return [item for item in results if item.points]
