"""Writes the failing follow-ups as class folders with a manifest."""

from pathlib import Path

from mutamorph.relations.followups import Followups
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.failures.export import export_failures

with job(snakemake) as settings:
    found = failures.load(Path(snakemake.input.judged[0]).parent)
    export_failures(Followups.of_test_split(settings), found, Path(snakemake.output[0]))
