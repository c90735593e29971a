"""Lists the mutants that apply to a subject, and prints what training them costs."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.stages.mutation.instances import template
from mutamorph.stages.mutation.search import SearchSpace
from mutamorph.stages.mutation.settings import MutationConfig
from mutamorph.stages.mutation.trainer import Trainer

with job(snakemake) as settings:
    if "given" in settings:
        space = SearchSpace.of_names(settings["given"])
    else:
        trainer = Trainer(template(settings["subject"]), TrainingConfig(**settings["training"]))
        config = MutationConfig(**settings["mutation"])
        space = trainer.list_mutants(config, snakemake.wildcards.subject)
    space.write(snakemake.output[0])
