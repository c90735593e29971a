"""Fits the validator, and stores the clean scores from which its threshold follows."""

from mutamorph.data.settings import DataSpec
from mutamorph.data.splits import read_split
from mutamorph.runner.job import job
from mutamorph.validity.fitting import fit_validator

with job(snakemake) as settings:
    spec = DataSpec(**settings["data"])
    clean = read_split(spec, settings["split"])
    validator, calibration = fit_validator(clean, settings["method"], settings["epochs"], spec.seed)
    validator.save(snakemake.output.validator)
    calibration.save(snakemake.output.calibration)
