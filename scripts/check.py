"""The release gate: prints a line for each limit, and fails unless all are met."""

from pathlib import Path

from mutamorph.core.errors import MutamorphError
from mutamorph.core.gate import CheckConfig, verdict
from mutamorph.runner.job import job
from mutamorph.stages.table import stored_checks

with job(snakemake) as settings:
    limits, results = CheckConfig(**settings["limits"]), Path("results")
    passed, lines = verdict(
        {entry["name"]: stored_checks(results, entry, limits) for entry in settings["entries"]}
    )
    if not passed:
        raise MutamorphError(lines)
    print(lines)
