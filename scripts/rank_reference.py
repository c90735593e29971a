"""Settles what ranking measures, and stores the labelled inputs that serve as neighbours."""

from mutamorph.core.files import atomic
from mutamorph.runner.job import job
from mutamorph.stages.rank.reference import announce_passes, build_reference
from mutamorph.stages.rank.settings import FeatureConfig
from mutamorph.subjects.configured import ConfiguredSubject

with job(snakemake) as settings, atomic(snakemake.output[0]) as folder:
    folder.mkdir()
    subject, config = ConfiguredSubject(settings["subject"]), FeatureConfig(**settings["features"])
    reference = build_reference(subject, config, settings["mutants"], folder, settings["matching"])
    reference.save(folder)
    announce_passes(subject, reference.spec)
