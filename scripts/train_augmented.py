"""Trains the model again, plain or with follow-ups of its training inputs."""

from mutamorph.config.relations import RelationsConfig
from mutamorph.config.training import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.study.augmentation import train_augmented
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    train_augmented(
        Subject(settings["subject"]),
        RelationsConfig(**settings["relations"]),
        TrainingConfig(**settings["training"]),
        snakemake.wildcards.method,
        snakemake.output[0],
    )
