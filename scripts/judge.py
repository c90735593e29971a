"""Applies the threshold and tolerance, and writes the sources, relations and failures tables."""

from pathlib import Path

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.subjects import DataSpec
from mutamorph.failures.judge import write_tables
from mutamorph.failures.outcomes import shards_of
from mutamorph.runner.job import job
from mutamorph.subjects.splits import read_split
from mutamorph.validity.threshold import threshold

with job(snakemake) as settings:
    calibration = snakemake.input.calibration
    write_tables(
        Path(snakemake.output[0]).parent,
        read_split(DataSpec(**settings["data"]), "test"),
        shards_of(snakemake.input),
        RelationsConfig(**settings["relations"]),
        threshold(calibration[0], settings["false_alarm"]) if calibration else None,
        settings["tolerance"],
        settings["bucket"],
    )
