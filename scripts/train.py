"""Trains a subject's model and saves its weights."""

from mutamorph.models.recipe import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.supervised import train_subject

with job(snakemake) as settings:
    recipe = TrainingConfig(**settings["training"])
    train_subject(ConfiguredSubject(settings["subject"]), recipe, snakemake.output[0])
