"""Stores the features of a shard's sources and sampled follow-ups, with their validator scores."""

from mutamorph.config.relations import RelationsConfig
from mutamorph.prioritize.basis import read_basis
from mutamorph.prioritize.features import Sample, write_features
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject
from mutamorph.validity.validator import Validator

with job(snakemake) as settings:
    validator = next(map(Validator.load, snakemake.input.validator), None)
    write_features(
        Subject(settings["subject"]),
        settings["split"],
        read_basis(snakemake.input.basis),
        Sample(RelationsConfig(**settings["relations"]), settings["followups"], validator),
        settings["shard"],
        snakemake.output[0],
    )
