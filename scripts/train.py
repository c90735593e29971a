"""Trains a subject's model and saves its weights."""

from mutamorph.config.training import TrainingConfig
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject
from mutamorph.subjects.supervised import train_subject

with job(snakemake) as settings:
    recipe = TrainingConfig(**settings["training"])
    train_subject(Subject(settings["subject"]), recipe, snakemake.output[0])
