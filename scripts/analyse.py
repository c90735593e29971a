"""Writes the tables of composites, order and shortest failures, and the recommended suite."""

from pathlib import Path

from mutamorph.config.study import SuiteConfig
from mutamorph.failures.outcomes import shards_of
from mutamorph.runner.job import job
from mutamorph.study.analysis import analyse

with job(snakemake) as settings:
    folder, suite = Path(snakemake.input.judged[0]).parent, SuiteConfig(**settings["suite"])
    analyse(folder, shards_of(snakemake.input), suite, settings["seed"], settings["name"])
