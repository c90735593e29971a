"""Keeps the candidate relations that never fail on fresh and special points."""

from mutamorph.config.programs import ProgramConfig
from mutamorph.discover.phases import filter_phase
from mutamorph.runner.job import job

with job(snakemake) as settings:
    config = ProgramConfig(**settings["program"])
    filter_phase(config, settings["seed"], snakemake.input[0], snakemake.output[0])
