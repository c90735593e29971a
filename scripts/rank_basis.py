"""Settles what ranking measures, and stores the labelled inputs that serve as neighbours."""

from mutamorph.runner.job import job
from mutamorph.stages.rank.basis import announce_passes, write_basis
from mutamorph.stages.rank.settings import FeatureConfig
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings:
    subject, folder = ConfiguredSubject(settings["subject"]), snakemake.output[0]
    write_basis(subject, FeatureConfig(**settings["features"]), settings["mutants"], folder)
    announce_passes(subject, folder)
