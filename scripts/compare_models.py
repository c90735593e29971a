"""Lists the failures that are new, and those that are fixed, since a baseline model."""

from pathlib import Path

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.shards import (
    load_measurements,
)
from mutamorph.runner.job import job
from mutamorph.stages.compare.pairing import compare_models
from mutamorph.stages.failures import result as failures

with job(snakemake) as settings:
    folder = Path(snakemake.output.table).parent
    compared = compare_models(
        snakemake.wildcards.baseline,
        read_split(DataSpec(**settings["data"]), "test"),
        failures.load(Path(snakemake.input.judged[0]).parent),
        load_measurements(snakemake.input),
        load_measurements(snakemake.input, snakemake.input.baseline),
        spill=folder,
    )
    compared.save(folder)
