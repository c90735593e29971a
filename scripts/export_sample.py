"""Exports follow-ups for a person to judge, unless an earlier sample is in the way."""

import logging
from pathlib import Path

from mutamorph.failures.outcomes import shards_of
from mutamorph.files import write_text
from mutamorph.relations.followups import Followups
from mutamorph.review.human_check import export_sample
from mutamorph.runner.job import job

with job(snakemake) as settings:
    message = export_sample(
        Followups.of_test_split(settings),
        snakemake.input.sources,
        shards_of(snakemake.input),
        settings["size"],
        settings["data"]["seed"],
        Path(settings["folder"]),
    )
    logging.getLogger("mutamorph").warning("%s", message)
    write_text(snakemake.output[0], f"{message}\n")
