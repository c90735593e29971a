"""Writes the mutation scores, every mutant's verdicts and each operator's target."""

from pathlib import Path

from mutamorph.core.files import write_json
from mutamorph.runner.job import job
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.scoring import score_mutants
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    analysis = Analysis.load(snakemake.input, KillingConfig(**settings["killing"]))
    found = score_mutants(analysis, settings["task"], settings["drop_unstable"])
    found.save(Path(snakemake.output.scores).parent)
    write_json(snakemake.output.targets, {"targets": found.targets, "tried": found.tried})
