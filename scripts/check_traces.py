"""Checks a simulation's rules and relations, and writes every violation."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.runs import load_runs
from mutamorph.stages.traces.settings import SimulationConfig

with job(snakemake) as settings:
    config, folder = SimulationConfig(**settings["simulation"]), Path(snakemake.output.rules).parent
    check_runs(load_runs(config, folder), config.strict, config.multival, spill=folder).save(folder)
