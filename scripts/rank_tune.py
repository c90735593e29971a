"""Compares ranker settings by cross-validation on the labelled inputs that it learns from."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.stages.rank.tuning import tune
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    features = Features.of(map(ResultTable.load, snakemake.input.learning))
    tune(features, RankerConfig(**settings["ranker"]), settings["seed"]).save(snakemake.output[0])
