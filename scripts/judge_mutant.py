"""Says which suites kill one mutant, from which their bisections take the next step."""

from mutamorph.runner.job import job
from mutamorph.stages.mutation.scoring import stored_analysis, write_verdicts
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    killing = KillingConfig(**settings["killing"])
    analysis = stored_analysis(snakemake.input.errors, snakemake.input.weak, killing)
    write_verdicts(analysis, snakemake.wildcards.mutant, snakemake.output.verdicts)
