"""Writes the mutation scores, every mutant's verdicts and each operator's target."""

from mutamorph.config.mutation import KillingConfig
from mutamorph.mutation.scoring import stored_analysis, write_scores
from mutamorph.mutation.search import Plan
from mutamorph.runner.job import job

with job(snakemake) as settings:
    killing = KillingConfig(**settings["killing"])
    write_scores(
        stored_analysis(snakemake.input, snakemake.input.weak, killing),
        Plan.read(snakemake.input.plan),
        task=settings["task"],
        drop_unstable=settings["drop_unstable"],
        **snakemake.output,
    )
