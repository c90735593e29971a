"""Stores the features of a shard's sources and sampled follow-ups, with their validator scores."""

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.rank.basis import read_basis
from mutamorph.stages.rank.features import Sample, write_features
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validator import Validator

with job(snakemake) as settings:
    validator = next(map(Validator.load, snakemake.input.validator), None)
    write_features(
        ConfiguredSubject(settings["subject"]),
        settings["split"],
        read_basis(snakemake.input.basis),
        Sample(RelationsConfig(**settings["relations"]), settings["followups"], validator),
        settings["shard"],
        snakemake.output[0],
    )
