"""Trains the model again, plain or with follow-ups of its training inputs."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.relations.settings import RelationsConfig
from mutamorph.runner.job import job
from mutamorph.stages.study.augmentation import train_augmented
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    train_augmented(
        ConfiguredSubject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        TrainingConfig(**settings["training"]),
        snakemake.wildcards.method,
        snakemake.output[0],
    )
