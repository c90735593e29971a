"""Writes a shard's manifest: which follow-ups exist, and which repeat another."""

from mutamorph.relations.followups import Followups
from mutamorph.relations.measuring import find_repeats
from mutamorph.relations.shards import write_manifest
from mutamorph.runner.job import job

with job(snakemake) as settings:
    followups = Followups.of_test_split(settings)
    manifest = find_repeats(followups, followups.dataset.shard_rows(*settings["shard"]))
    write_manifest(snakemake.output[0], manifest, followups.tree.size)
