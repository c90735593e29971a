"""Fits the validator, and stores the clean scores from which its threshold follows."""

from mutamorph.config.subjects import DataSpec
from mutamorph.runner.job import job
from mutamorph.subjects.splits import read_split
from mutamorph.validity.fitting import fit_validator

with job(snakemake) as settings:
    spec = DataSpec(**settings["data"])
    clean = read_split(spec, settings["split"])
    fit_validator(clean, settings["method"], settings["epochs"], spec.seed, *snakemake.output)
