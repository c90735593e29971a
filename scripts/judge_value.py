"""Says which runs' new inputs kill one value of a range, from which K's bisections go on."""

from mutamorph.config.mutation import KillingConfig
from mutamorph.evolve.jobs import stored_judges, stored_tribunal
from mutamorph.evolve.judging import stored_trials, write_run_verdicts
from mutamorph.mutation.jobs import template
from mutamorph.runner.job import job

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
