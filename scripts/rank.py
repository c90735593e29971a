"""Orders the test inputs and their valid sampled follow-ups, and scores the order if it can."""

from pathlib import Path

from mutamorph.config.ranking import RankerConfig
from mutamorph.prioritize.ranker import Ranker
from mutamorph.prioritize.ranking import Features, write_ranking
from mutamorph.runner.job import job
from mutamorph.validity.threshold import threshold

with job(snakemake) as settings:
    files = snakemake.input
    write_ranking(
        Path(snakemake.output[0]).parent,
        Features.read(files.learning),
        Features.read(files.test),
        Ranker.load(files.ranker),
        RankerConfig(**settings["ranker"]),
        threshold(files.calibration[0], settings["false_alarm"]) if files.calibration else None,
        settings["seed"],
    )
