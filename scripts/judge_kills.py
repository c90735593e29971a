"""Judges the weak set with each run's inputs, and writes kills.parquet and the paper's tables."""

import json
from pathlib import Path

from mutamorph.config.mutation import KillingConfig
from mutamorph.evolve.judging import judge_searches
from mutamorph.evolve.pool import Pool
from mutamorph.evolve.verdicts import Tribunal
from mutamorph.mutation.instances import load_instances
from mutamorph.mutation.jobs import template
from mutamorph.mutation.scoring import stored_analysis
from mutamorph.mutation.search import Plan
from mutamorph.runner.job import job

with job(snakemake) as settings:
    given, subject = snakemake.input, template(settings["subject"])
    judges = {Path(file).parent.name: file for file in given.judges}
    analysis = stored_analysis(given.errors, given.weak, KillingConfig(**settings["killing"]))
    names = json.loads(Path(given.targets).read_bytes())
    judge_searches(
        subject,
        Tribunal(analysis, Plan.read(given.plan), names["targets"], names["tried"]),
        lambda name: load_instances(subject, judges[name]),
        given.archives,
        Pool.read(given.pool),
        main_suite=settings["main_suite"],
        mutants=given.mutants,
        scores=given.scores,
        kills=snakemake.output.kills,
        new_inputs=snakemake.output.new_inputs,
        tables=Path(snakemake.output.tables[0]).parent,
    )
