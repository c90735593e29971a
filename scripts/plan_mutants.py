"""Lists the mutants that apply to a subject, and prints what training them costs."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.stages.mutation.jobs import plan_mutants, template
from mutamorph.stages.mutation.search import Plan
from mutamorph.stages.mutation.settings import MutationConfig

with job(snakemake) as settings:
    if "given" in settings:
        plan = Plan.of_names(settings["given"])
    else:
        plan = plan_mutants(
            snakemake.wildcards.subject,
            template(settings["subject"]),
            TrainingConfig(**settings["training"]),
            MutationConfig(**settings["mutation"]),
        )
    plan.write(snakemake.output[0])
