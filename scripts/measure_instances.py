"""Stores the judges' error on each input, or how easy the guides find each test input."""

from mutamorph.runner.job import job
from mutamorph.stages.mutation.jobs import measure_instances, template

with job(snakemake) as settings:
    subject, role = template(settings["subject"]), snakemake.wildcards.role
    measure_instances(subject, role, snakemake.input.weights, snakemake.output[0])
