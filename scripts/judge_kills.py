"""Judges the weak set with each run's inputs, and writes kills.parquet and the paper's tables."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.jobs import stored_judges, stored_tribunal
from mutamorph.stages.evolve.judging import judge_searches
from mutamorph.stages.evolve.pool import Pool
from mutamorph.stages.mutation.jobs import template
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    given, subject = snakemake.input, template(settings["subject"])
    killing = KillingConfig(**settings["killing"])
    judge_searches(
        subject,
        stored_tribunal(given, killing, weak=given.weak, plan=given.plan, targets=given.targets),
        stored_judges(subject, given),
        given.archives,
        Pool.read(given.pool),
        main_suite=settings["main_suite"],
        mutants=given.mutants,
        scores=given.scores,
        kills=snakemake.output.kills,
        new_inputs=snakemake.output.new_inputs,
        tables=Path(snakemake.output.tables[0]).parent,
    )
