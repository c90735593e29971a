"""Rebuilds a sample of failing pairs, for the report's gallery."""

from pathlib import Path

from mutamorph.relations.followups import Followups
from mutamorph.review.gallery import write_gallery
from mutamorph.runner.job import job

with job(snakemake) as settings:
    write_gallery(
        Followups.of_test_split(settings),
        Path(snakemake.input.sources).parent,
        snakemake.input.failures,
        snakemake.output[0],
        settings["data"]["seed"],
    )
