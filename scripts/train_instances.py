"""Trains the guides or the judges of one configuration, or gathers those that the user trained."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.stages.mutation.given import given_instances
from mutamorph.stages.mutation.instances import save_instances, template
from mutamorph.stages.mutation.mutants import Mutant
from mutamorph.stages.mutation.settings import TrainedConfig
from mutamorph.stages.mutation.trainer import Trainer

with job(snakemake) as settings:
    subject, role = template(settings["subject"]), snakemake.wildcards.role
    name = snakemake.wildcards.mutant
    if "given" in settings:
        trained = TrainedConfig(**settings["given"])
        models = given_instances(subject, trained, name, role, settings["guides"])
    else:
        trainer = Trainer(subject, TrainingConfig(**settings["training"]))
        models = trainer.instances(Mutant.parse(name), role, settings["count"])
    save_instances(snakemake.output[0], Mutant.parse(name), models)
