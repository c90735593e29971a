"""Sets a person's answers beside the validator's verdicts."""

from pathlib import Path

from mutamorph.failures.outcomes import shards_of
from mutamorph.relations.followups import Followups
from mutamorph.review.human_check import read_back
from mutamorph.runner.job import job

with job(snakemake) as settings:
    read_back(
        Followups.of_test_split(settings),
        snakemake.input.sources,
        shards_of(snakemake.input),
        Path(settings["folder"]),
        snakemake.output[0],
    )
