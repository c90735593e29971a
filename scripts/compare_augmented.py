"""Compares the plain and the augmented models on seeded samples of follow-ups."""

from pathlib import Path

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.study import AugmentationConfig
from mutamorph.runner.job import job
from mutamorph.study.comparison import PLAIN, compare, with_weights
from mutamorph.study.direct import Judging

with job(snakemake) as settings:
    config, files = AugmentationConfig(**settings["augmentation"]), snakemake.input
    compare(
        {name: with_weights(settings["subject"], files[name]) for name in [PLAIN, *config.methods]},
        RelationsConfig(**settings["relations"]),
        Judging.load(files.validator, files.calibration, settings),
        config,
        Path(snakemake.output[0]).parent,
    )
