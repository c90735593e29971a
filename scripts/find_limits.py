"""Writes the level of each ladder up to which the model keeps its limit."""

from pathlib import Path

from mutamorph.core.gate import CheckConfig
from mutamorph.runner.job import job
from mutamorph.stages.failures import result as failures
from mutamorph.stages.failures.limits import find_limits

with job(snakemake) as settings:
    found = failures.load(Path(snakemake.input[0]).parent)
    find_limits(found, CheckConfig(**settings["limits"])).save(snakemake.output[0])
