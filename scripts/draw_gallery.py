"""Rebuilds a sample of failing pairs, for the report's gallery."""

from pathlib import Path

from mutamorph.relations.followups import Followups
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.failures.gallery import draw_gallery
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    found = failures.load(Path(snakemake.input.sources).parent)
    followups, pairs = Followups.of_test_split(settings), ResultTable.load(snakemake.input.failures)
    draw_gallery(followups, found, pairs, settings["data"]["seed"]).save(snakemake.output[0])
