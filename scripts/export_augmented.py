"""Writes the test set and the new inputs as image files, with where each came from."""

from mutamorph.runner.job import job
from mutamorph.stages.evolve.export import export_augmented
from mutamorph.stages.mutation.jobs import template

with job(snakemake) as settings:
    export_augmented(template(settings["subject"]), snakemake.input.new_inputs, snakemake.output[0])
