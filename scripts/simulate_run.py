"""Transforms a simulation's inputs and runs the user's simulator on them."""

from pathlib import Path

from mutamorph.core.files import atomic
from mutamorph.runner.job import job
from mutamorph.stages.traces.runs import load_simulator
from mutamorph.stages.traces.settings import Changes, Setup

with job(snakemake) as settings, atomic(snakemake.output[0]) as folder:
    simulator = load_simulator(Setup(**settings["given"]))
    simulator.run(folder, Path(snakemake.log.printed), Changes(**settings["changes"]))
