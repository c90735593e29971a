"""Searches a program for candidate relations."""

from mutamorph.runner.job import job
from mutamorph.stages.discover.phases import search_phase
from mutamorph.stages.discover.settings import ProgramConfig

with job(snakemake) as settings:
    search_phase(ProgramConfig(**settings["program"]), settings["seed"], snakemake.output[0])
