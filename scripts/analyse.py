"""Writes the tables of composites, order and shortest failures, and the recommended suite."""

from pathlib import Path

from mutamorph.relations.shards import load_measurements
from mutamorph.runner.job import job
from mutamorph.stages.study.analysis import analyse
from mutamorph.stages.study.settings import SuiteConfig

with job(snakemake) as settings:
    folder, suite = Path(snakemake.input.judged[0]).parent, SuiteConfig(**settings["suite"])
    analyse(
        folder, load_measurements(snakemake.input).blocks, suite, settings["seed"], settings["name"]
    )
