"""Writes every measured input's features as one CSV file."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranker import Ranker
from mutamorph.stages.rank.ranking import Features, write_feature_csv

with job(snakemake):
    files = snakemake.input
    features = Features.read([*files.test, *files.learning])
    write_feature_csv(snakemake.output[0], features, Ranker.load(files.ranker))
