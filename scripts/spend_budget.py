"""Finds as many failing sources as a number of model passes allows."""

import logging
from pathlib import Path

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.budget import spend
from mutamorph.stages.study.result import save_tables
from mutamorph.stages.study.settings import BudgetConfig
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    found = spend(
        ConfiguredSubject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        Validity.load(snakemake.input, settings["false_alarm"]),
        BudgetConfig(**settings["budget"]),
        settings["tolerance"],
    )
    save_tables({"budget": found}, Path(snakemake.output[0]).parent)
    logging.getLogger("mutamorph").warning(
        "%s See %s.", found.notes["summary"], snakemake.output[1]
    )
