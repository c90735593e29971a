"""Trains the ranker on the labelled sources, and saves it."""

from mutamorph.config.ranking import RankerConfig
from mutamorph.prioritize.ranking import Features, train_ranker
from mutamorph.runner.job import job

with job(snakemake) as settings:
    features = Features.read(snakemake.input.learning)
    ranker = train_ranker(features, RankerConfig(**settings["ranker"]), settings["seed"])
    ranker.save(snakemake.output[0])
