"""Writes delta M for each set of components, and its correlations with the gains."""

from pathlib import Path

from mutamorph.relations.shards import load_measurements
from mutamorph.runner.job import job
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.study.complementarity import correlate
from mutamorph.stages.study.evidence import Evidence
from mutamorph.stages.study.result import save_tables
from mutamorph.tables import ResultTable

with job(snakemake):
    files = snakemake.input
    found = Failures(*map(ResultTable.load, files.judged))
    evidence = Evidence.of(found, load_measurements(files).blocks)
    save_tables(correlate(evidence, ResultTable.load(files.features)), Path(files.features).parent)
