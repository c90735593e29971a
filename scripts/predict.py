"""Stores the model's prediction for each distinct follow-up of a shard."""

from mutamorph.config.relations import RelationsConfig
from mutamorph.failures.predict import predict
from mutamorph.relations.followups import Followups
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    subject = Subject(settings["subject"])
    relations = RelationsConfig(**settings["relations"])
    followups = Followups(subject.dataset("test"), relations, subject.spec.seed)
    predict(
        followups, subject.model, subject.classes, snakemake.input.manifest, snakemake.output[0]
    )
