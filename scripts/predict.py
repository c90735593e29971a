"""Stores the model's prediction for each distinct follow-up of a shard."""

from mutamorph.models.fusion import fused
from mutamorph.relations.followups import Followups
from mutamorph.relations.measuring import predict
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.shards import count_passes, read_manifest, write_measurements
from mutamorph.runner.job import job
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    subject, manifest = ConfiguredSubject(settings["subject"]), snakemake.input.manifest
    relations = RelationsConfig(**settings["relations"])
    followups = Followups(subject.dataset("test"), relations, subject.seed)
    model = fused(subject.model, followups.dataset)
    predictions = predict(followups, model, read_manifest(manifest), count_passes(manifest))
    notes = {"task": subject.task.name, "classes": subject.classes}
    write_measurements(snakemake.output[0], predictions, notes)
