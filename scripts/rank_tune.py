"""Compares ranker settings by cross-validation on the labelled inputs that it learns from."""

from mutamorph.config.ranking import RankerConfig
from mutamorph.prioritize.ranking import Features
from mutamorph.prioritize.tuning import write_tuning
from mutamorph.runner.job import job

with job(snakemake) as settings:
    features, config = Features.read(snakemake.input.learning), RankerConfig(**settings["ranker"])
    write_tuning(features, config, settings["seed"], snakemake.output[0])
