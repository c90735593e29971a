"""Stores the validator's score for each distinct follow-up of a shard."""

from mutamorph.relations.followups import Followups
from mutamorph.relations.measuring import validate
from mutamorph.relations.shards import count_passes, read_manifest, write_measurements
from mutamorph.runner.job import job
from mutamorph.validity.validator import Validator

with job(snakemake) as settings:
    followups, manifest = Followups.of_test_split(settings), snakemake.input.manifest
    validator = Validator.load(snakemake.input.validator)
    scores = validate(followups, validator.run, read_manifest(manifest), count_passes(manifest))
    write_measurements(snakemake.output[0], scores, {})
