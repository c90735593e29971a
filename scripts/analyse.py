"""Writes the tables of composites, order and shortest failures, and the recommended suite."""

from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.relations.shards import load_measurements
from mutamorph.runner.job import job
from mutamorph.stages.failures.result import Failures
from mutamorph.stages.study.analysis import analyse
from mutamorph.stages.study.result import save_tables
from mutamorph.stages.study.settings import SuiteConfig
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    folder = Path(snakemake.output[0]).parent
    study = analyse(
        Failures(*map(ResultTable.load, snakemake.input.judged)),
        load_measurements(snakemake.input).blocks,
        SuiteConfig(**settings["suite"]),
        settings["seed"],
        settings["name"],
        spill=folder / "shortest.parquet",
    )
    save_tables(study.tables, folder)
    write_text(folder / "suite.yaml", study.suite)
