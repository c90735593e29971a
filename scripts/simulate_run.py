"""Transforms a simulation's inputs and runs the user's simulator on them."""

from mutamorph.config.simulations import Changes, SimulatorConfig
from mutamorph.runner.job import job
from mutamorph.traces.simulate import simulate

with job(snakemake) as settings:
    simulate(
        snakemake.output[0],
        settings["inputs"],
        SimulatorConfig(**settings["simulator"]),
        Changes(**settings["changes"]),
        snakemake.log.printed,
    )
