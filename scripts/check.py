"""Fails if a simulation rule is broken, or a failure rate or mutation score is past its limit."""

from mutamorph.check import check
from mutamorph.config.check import CheckConfig
from mutamorph.runner.job import job

with job(snakemake) as settings:
    print(check(CheckConfig(**settings["limits"]), list(snakemake.input)))
