"""Writes the principal components of the features of the sources and their single follow-ups."""

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.study import ExtractorConfig
from mutamorph.runner.job import job
from mutamorph.study.features import embed
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    embed(
        Subject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        settings["extractor"] and ExtractorConfig(**settings["extractor"]),
        settings["dimensions"],
        snakemake.output[0],
    )
