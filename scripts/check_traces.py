"""Checks a simulation's rules and relations, and writes every violation."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.traces.results import check_simulation
from mutamorph.stages.traces.settings import SimulationConfig

with job(snakemake) as settings:
    config = SimulationConfig(**settings["simulation"])
    check_simulation(config, Path(snakemake.output.violations).parent)
