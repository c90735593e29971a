"""Lists the failures that are new, and those that are fixed, since a baseline model."""

from pathlib import Path

from mutamorph.config.subjects import DataSpec
from mutamorph.failures.outcomes import shards_of
from mutamorph.review.comparison import compare_models
from mutamorph.runner.job import job
from mutamorph.subjects.splits import read_split

with job(snakemake) as settings:
    compare_models(
        snakemake.input.sources,
        read_split(DataSpec(**settings["data"]), "test"),
        shards_of(snakemake.input),
        snakemake.input.baseline,
        Path(snakemake.output.table).parent,
    )
