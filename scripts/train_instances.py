"""Trains the guides or the judges of one configuration, or gathers those that the user trained."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.stages.mutation.jobs import gather_instances, template, train_instances
from mutamorph.stages.mutation.settings import TrainedConfig

with job(snakemake) as settings:
    subject, path = template(settings["subject"]), snakemake.output[0]
    name, role = snakemake.wildcards.mutant, snakemake.wildcards.role
    if "given" in settings:
        gather_instances(
            subject, TrainedConfig(**settings["given"]), name, role, settings["guides"], path
        )
    else:
        train_instances(
            subject, TrainingConfig(**settings["training"]), name, role, settings["count"], path
        )
