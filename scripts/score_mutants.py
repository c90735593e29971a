"""Writes the mutation scores, every mutant's verdicts and each operator's target."""

from mutamorph.runner.job import job
from mutamorph.stages.mutation.scoring import stored_analysis, write_scores
from mutamorph.stages.mutation.search import Plan
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    killing = KillingConfig(**settings["killing"])
    write_scores(
        stored_analysis(snakemake.input, snakemake.input.weak, killing),
        Plan.read(snakemake.input.plan),
        task=settings["task"],
        drop_unstable=settings["drop_unstable"],
        **snakemake.output,
    )
