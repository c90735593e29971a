"""Drops the relations that follow from others, and writes tests for the rest."""

from mutamorph.runner.job import job
from mutamorph.stages.discover.phases import reduce_phase

with job(snakemake):
    reduce_phase(snakemake.input[0], snakemake.output.table, snakemake.output.tests)
