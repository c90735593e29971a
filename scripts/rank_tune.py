"""Compares ranker settings by cross-validation on the labelled inputs that it learns from."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.stages.rank.tuning import write_tuning

with job(snakemake) as settings:
    features, config = Features.read(snakemake.input.learning), RankerConfig(**settings["ranker"])
    write_tuning(features, config, settings["seed"], snakemake.output[0])
