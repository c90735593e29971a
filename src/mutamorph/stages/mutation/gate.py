"""The gate's conditions."""

from pathlib import Path

from mutamorph.core.gate import Check, CheckConfig, Checks
from mutamorph.core.words import percent
from mutamorph.tables import read_notes


def check(folder: Path, limits: CheckConfig) -> Checks:
    score, least = read_notes(folder / "mutation_score.parquet")["score"], limits.min_mutation_score
    if least is None:
        return Checks()
    measured = "nothing, as no mutant can be killed" if score is None else percent(score)
    passed = score is not None and score >= least
    return Checks([Check("mutation score", measured, f"at least {percent(least)}", passed)])
