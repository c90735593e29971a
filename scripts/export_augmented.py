"""Writes the test set and the new inputs as image files, with where each came from."""

from mutamorph.runner.job import job
from mutamorph.stages.evolve.export import export_augmented
from mutamorph.stages.mutation.instances import template
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    new_inputs = ResultTable.load(snakemake.input.new_inputs)
    export_augmented(template(settings["subject"]), new_inputs, snakemake.output[0])
