"""Writes one relation's follow-ups as PNG files."""

from mutamorph.data.settings import DataSpec
from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.failures.export import export_followups

with job(snakemake) as settings:
    export_followups(
        DataSpec(**settings["data"]),
        RelationsConfig(**settings["relations"]),
        snakemake.wildcards.relation,
        snakemake.output[0],
    )
