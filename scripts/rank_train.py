"""Trains the ranker on the labelled sources and any typed labels, and saves it."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features, train_scorer
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    features = Features.of(map(ResultTable.load, snakemake.input.learning))
    scorer = train_scorer(features, RankerConfig(**settings["ranker"]), settings["seed"])
    if files := snakemake.input.typed:
        scorer = Features.of(map(ResultTable.load, files), settings["sheets"]).teach(scorer)
    scorer.save(snakemake.output[0])
