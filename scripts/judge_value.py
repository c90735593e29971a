"""Says which runs' new inputs kill one value of a range, from which K's bisections go on."""

from mutamorph.runner.job import job
from mutamorph.stages.evolve.jobs import stored_judges, stored_tribunal
from mutamorph.stages.evolve.judging import stored_trials, write_run_verdicts
from mutamorph.stages.mutation.jobs import template
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    given, killing = snakemake.input, KillingConfig(**settings["killing"])
    write_run_verdicts(
        stored_tribunal(
            given.errors, killing, weak=given.weak, plan=given.plan, targets=given.targets
        ),
        stored_trials(given.archives, stored_judges(template(settings["subject"]), given.judges)),
        snakemake.wildcards.mutant,
        snakemake.output.verdicts,
    )
