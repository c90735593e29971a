"""Exports follow-ups for a person to judge, unless an earlier sample is in the way."""

import logging
from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.relations.followups import Followups
from mutamorph.relations.shards import (
    load_measurements,
)
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.human_check.sample import export_sample

with job(snakemake) as settings:
    message = export_sample(
        Followups.of_test_split(settings),
        failures.load(Path(snakemake.input.judged[0]).parent),
        load_measurements(snakemake.input),
        settings["size"],
        settings["data"]["seed"],
        Path(settings["folder"]),
    )
    logging.getLogger("mutamorph").warning("%s", message)
    write_text(snakemake.output[0], f"{message}\n")
