"""Checks other implementations of a program against its relations."""

from mutamorph.runner.job import job
from mutamorph.stages.discover.phases import compare_phase
from mutamorph.stages.discover.settings import ProgramConfig

with job(snakemake) as settings:
    compare_phase(ProgramConfig(**settings["program"]), snakemake.input[0], snakemake.output[0])
