"""Writes every measured input's features as one CSV file."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.tables import ResultTable, write_csv

with job(snakemake):
    files = snakemake.input
    features = Features.of(map(ResultTable.load, dict.fromkeys([*files.test, *files.learning])))
    write_csv(snakemake.output[0], features.for_export(Scorer.load(files.scorer)))
