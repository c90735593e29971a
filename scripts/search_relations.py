"""Searches a program for candidate relations."""

from mutamorph.config.programs import ProgramConfig
from mutamorph.discover.phases import search_phase
from mutamorph.runner.job import job

with job(snakemake) as settings:
    search_phase(ProgramConfig(**settings["program"]), settings["seed"], snakemake.output[0])
