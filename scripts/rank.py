"""Orders the test inputs and their valid sampled follow-ups, and scores the order if it can."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.rank.ranking import Features, rank_inputs
from mutamorph.stages.rank.scorer import Scorer
from mutamorph.stages.rank.settings import RankerConfig
from mutamorph.tables import ResultTable
from mutamorph.validity.calibration import stored_threshold

with job(snakemake) as settings:
    files = snakemake.input
    rank_inputs(
        Features.of(map(ResultTable.load, files.learning)),
        Features.of(map(ResultTable.load, files.test), settings["sheets"]),
        Scorer.load(files.scorer),
        RankerConfig(**settings["ranker"]),
        stored_threshold(files.calibration, settings["false_alarm"]),
        settings["seed"],
    ).save(Path(snakemake.output[0]).parent)
