"""Transforms a simulation's inputs and runs the user's simulator on them."""

from mutamorph.runner.job import job
from mutamorph.stages.traces.settings import Changes, SimulatorConfig
from mutamorph.stages.traces.simulate import simulate

with job(snakemake) as settings:
    simulate(
        snakemake.output[0],
        settings["inputs"],
        SimulatorConfig(**settings["simulator"]),
        Changes(**settings["changes"]),
        snakemake.log.printed,
    )
