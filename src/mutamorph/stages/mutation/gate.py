"""The gate's limit on the mutation score."""

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import percent
from mutamorph.stages.mutation.result import Mutation


def check(found: Mutation, limits: CheckConfig) -> Checks:
    score, least = found.notes["score"], limits.min_mutation_score
    if least is None:
        return Checks()
    measured = "nothing, as no mutant can be killed" if score is None else percent(score)
    passed = score is not None and score >= least
    limit = Check("mutation score", measured, f"at least {percent(least)}", passed)
    return Checks([limit, *found.missing_evidence()])
