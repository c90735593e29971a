"""Keeps the candidate relations that never fail on fresh and special points."""

from mutamorph.runner.job import job
from mutamorph.stages.discover.phases import filter_phase
from mutamorph.stages.discover.settings import ProgramConfig

with job(snakemake) as settings:
    config = ProgramConfig(**settings["program"])
    filter_phase(config, settings["seed"], snakemake.input[0], snakemake.output[0])
