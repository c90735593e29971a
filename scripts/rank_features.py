"""Stores the features of a shard's sources and sampled follow-ups, with their validator scores."""

from pathlib import Path

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.rank.features import Sample, measure_split
from mutamorph.stages.rank.reference import Reference
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validator import Validator

with job(snakemake) as settings:
    validator = next(map(Validator.load, snakemake.input.validator), None)
    measure_split(
        ConfiguredSubject(settings["subject"]),
        settings["split"],
        Reference.load(Path(snakemake.input.reference)),
        Sample(RelationsConfig(**settings["relations"]), settings["followups"], validator),
        settings["shard"],
    ).save(snakemake.output[0])
