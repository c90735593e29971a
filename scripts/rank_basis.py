"""Settles what ranking measures, and stores the labelled inputs that serve as neighbours."""

from mutamorph.config.ranking import FeatureConfig
from mutamorph.prioritize.basis import announce_passes, write_basis
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    subject, folder = Subject(settings["subject"]), snakemake.output[0]
    write_basis(subject, FeatureConfig(**settings["features"]), settings["mutants"], folder)
    announce_passes(subject, folder)
