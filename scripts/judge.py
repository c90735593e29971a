"""Applies the threshold and tolerance, and writes the sources, relations and failures tables."""

from pathlib import Path

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.relations.settings import RelationsConfig
from mutamorph.relations.shards import (
    load_measurements,
)
from mutamorph.runner.job import job
from mutamorph.stages.failures.judge import judge
from mutamorph.validity.calibration import stored_threshold

with job(snakemake) as settings:
    folder = Path(snakemake.output[0]).parent
    found = judge(
        read_split(DataSpec(**settings["data"]), "test"),
        load_measurements(snakemake.input),
        RelationsConfig(**settings["relations"]),
        stored_threshold(snakemake.input.calibration, settings["false_alarm"]),
        settings["tolerance"],
        settings["bucket"],
        spill=folder / "failures.parquet",
        matching=settings["matching"],
    )
    found.save(folder)
