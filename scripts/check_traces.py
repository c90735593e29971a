"""Checks a simulation's rules and relations, and writes every violation."""

from pathlib import Path

from mutamorph.config.simulations import SimulationConfig
from mutamorph.runner.job import job
from mutamorph.traces.results import check_simulation

with job(snakemake) as settings:
    config = SimulationConfig(**settings["simulation"])
    check_simulation(config, Path(snakemake.output.violations).parent)
