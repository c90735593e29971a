"""Searches for a run of the simulator that breaks a rule, and saves it so that it replays."""

from functools import partial
from pathlib import Path

from mutamorph.core.files import atomic, write_text
from mutamorph.runner.job import job
from mutamorph.stages.traces.falsify import falsify
from mutamorph.stages.traces.runs import load_simulator, searched_run
from mutamorph.stages.traces.settings import SimulationConfig

with job(snakemake) as settings, atomic(snakemake.output.run) as folder:
    config, log = SimulationConfig(**settings["simulation"]), Path(snakemake.log.printed)
    simulator, as_run = load_simulator(config), partial(searched_run, config)
    found = falsify(simulator, config.falsify, as_run, config.strict, settings["seed"], log)
    found.save(folder)
    replay = found.replay_config(config, snakemake.wildcards.simulation, Path(snakemake.output.run))
    write_text(folder / "replay.yaml", replay)
    found.table.save(snakemake.output.table)
