"""Writes the principal components of the features of the sources and their single follow-ups."""

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.features import embed
from mutamorph.stages.study.settings import ExtractorConfig
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    embed(
        ConfiguredSubject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        settings["extractor"] and ExtractorConfig(**settings["extractor"]),
        settings["dimensions"],
    ).save(snakemake.output[0])
