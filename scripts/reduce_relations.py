"""Drops the relations that follow from others, and writes tests for the rest."""

from mutamorph.discover.phases import reduce_phase
from mutamorph.runner.job import job

with job(snakemake):
    reduce_phase(snakemake.input[0], snakemake.output.table, snakemake.output.tests)
