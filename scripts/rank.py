"""Orders the test inputs and their valid sampled follow-ups, and scores the order if it can."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranker import Ranker
from mutamorph.stages.rank.ranking import Features, write_ranking
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.validity.calibration import stored_threshold

with job(snakemake) as settings:
    files = snakemake.input
    write_ranking(
        Path(snakemake.output[0]).parent,
        Features.read(files.learning),
        Features.read(files.test),
        Ranker.load(files.ranker),
        RankerConfig(**settings["ranker"]),
        stored_threshold(files.calibration, settings["false_alarm"]),
        settings["seed"],
    )
