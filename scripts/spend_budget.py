"""Finds as many failing sources as a number of model passes allows."""

from pathlib import Path

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.study import BudgetConfig
from mutamorph.runner.job import job
from mutamorph.study.budget import spend
from mutamorph.study.direct import Judging
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    spend(
        Subject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        Judging.load(snakemake.input.validator, snakemake.input.calibration, settings),
        BudgetConfig(**settings["budget"]),
        Path(snakemake.output[0]),
    )
