"""Checks other implementations of a program against its relations."""

from mutamorph.config.programs import ProgramConfig
from mutamorph.discover.phases import compare_phase
from mutamorph.runner.job import job

with job(snakemake) as settings:
    compare_phase(ProgramConfig(**settings["program"]), snakemake.input[0], snakemake.output[0])
