"""Sets a person's answers beside the validator's verdicts."""

from pathlib import Path

from mutamorph.relations.followups import Followups
from mutamorph.relations.shards import (
    load_measurements,
)
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.human_check.sample import read_back

with job(snakemake) as settings:
    answers = read_back(
        Followups.of_test_split(settings),
        failures.load(Path(snakemake.input.judged[0]).parent),
        load_measurements(snakemake.input),
        Path(settings["folder"]),
    )
    answers.save(snakemake.output[0])
