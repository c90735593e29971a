"""Stores the validator's score for each distinct follow-up of a shard."""

from mutamorph.failures.measure import measure
from mutamorph.relations.followups import Followups
from mutamorph.runner.job import job
from mutamorph.validity.validator import Validator

with job(snakemake) as settings:
    followups = Followups.of_test_split(settings)
    validator = Validator.load(snakemake.input.validator)
    measure(followups, validator.run, snakemake.input.manifest, snakemake.output[0], "score")
