"""Compares the plain and the augmented models on seeded samples of follow-ups."""

from pathlib import Path

from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.comparison import PLAIN, compare, with_weights
from mutamorph.stages.study.direct import Judging
from mutamorph.stages.study.settings import AugmentationConfig

with job(snakemake) as settings:
    config, files = AugmentationConfig(**settings["augmentation"]), snakemake.input
    compare(
        {name: with_weights(settings["subject"], files[name]) for name in [PLAIN, *config.methods]},
        RelationsConfig(**settings["relations"]),
        Judging.load(files, settings),
        config,
        Path(snakemake.output[0]).parent,
    )
