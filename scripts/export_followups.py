"""Writes one relation's follow-ups as PNG files."""

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.subjects import DataSpec
from mutamorph.review.export import export_followups
from mutamorph.runner.job import job

with job(snakemake) as settings:
    export_followups(
        DataSpec(**settings["data"]),
        RelationsConfig(**settings["relations"]),
        snakemake.wildcards.relation,
        snakemake.output[0],
    )
