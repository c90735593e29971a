"""Settles what ranking measures, and stores the labelled inputs that serve as neighbours."""

from mutamorph.config.ranking import FeatureConfig
from mutamorph.prioritize.basis import write_basis
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    features = FeatureConfig(**settings["features"])
    write_basis(Subject(settings["subject"]), features, settings["mutants"], snakemake.output[0])
