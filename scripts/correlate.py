"""Writes delta M for each set of components, and its correlations with the gains."""

from pathlib import Path

from mutamorph.relations.shards import load_measurements
from mutamorph.runner.job import job
from mutamorph.stages.study.complementarity import write_complementarity

with job(snakemake):
    write_complementarity(
        Path(snakemake.input.judged[0]).parent, load_measurements(snakemake.input).blocks
    )
