"""Trains the ranker on the labelled sources, and saves it."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features, train_ranker
from mutamorph.stages.rank.settings import RankerConfig

with job(snakemake) as settings:
    features = Features.read(snakemake.input.learning)
    ranker = train_ranker(features, RankerConfig(**settings["ranker"]), settings["seed"])
    ranker.save(snakemake.output[0])
