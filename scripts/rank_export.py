"""Writes every measured input's features as one CSV file."""

from mutamorph.prioritize.ranker import Ranker
from mutamorph.prioritize.ranking import Features, write_feature_csv
from mutamorph.runner.job import job

with job(snakemake):
    files = snakemake.input
    features = Features.read([*files.test, *files.learning])
    write_feature_csv(snakemake.output[0], features, Ranker.load(files.ranker))
