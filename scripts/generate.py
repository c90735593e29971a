"""Writes a shard's manifest: which follow-ups exist, and which repeat another."""

from mutamorph.failures.generate import generate
from mutamorph.relations.followups import Followups
from mutamorph.runner.job import job

with job(snakemake) as settings:
    followups = Followups.of_test_split(settings)
    generate(followups, followups.dataset.shard_rows(*settings["shard"]), snakemake.output[0])
