"""Stores the judges' error on each input, or how easy the guides find each test input."""

from mutamorph.runner.job import job
from mutamorph.stages.mutation.instances import ease_of, load_instances, measure_judges, template
from mutamorph.stages.mutation.outcomes import write_outcomes

with job(snakemake) as settings:
    subject = template(settings["subject"])
    models = load_instances(subject, snakemake.input.weights)
    if snakemake.wildcards.role == "guides":
        outcomes = {"ease": ease_of(models, subject.dataset("test"))}
    else:
        outcomes = measure_judges(subject, models)
    write_outcomes(snakemake.output[0], outcomes)
