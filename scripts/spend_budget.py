"""Finds as many failing sources as a number of model passes allows."""

from pathlib import Path

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.budget import spend
from mutamorph.stages.study.direct import Judging
from mutamorph.stages.study.settings import BudgetConfig
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    spend(
        ConfiguredSubject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        Judging.load(snakemake.input, settings),
        BudgetConfig(**settings["budget"]),
        Path(snakemake.output[0]),
    )
