"""Writes delta M for each set of components, and its correlations with the gains."""

from pathlib import Path

from mutamorph.failures.outcomes import shards_of
from mutamorph.runner.job import job
from mutamorph.study.complementarity import write_complementarity

with job(snakemake):
    write_complementarity(Path(snakemake.input.judged[0]).parent, shards_of(snakemake.input))
