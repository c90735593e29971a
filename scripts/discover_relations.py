"""Finds the relations of a program, and writes tests that guard them."""

from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.runner.job import job
from mutamorph.stages.discover.regression_file import regression_tests
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.steps import discover

with job(snakemake) as settings:
    found = discover(ProgramConfig(**settings["program"]), settings["seed"])
    found.save(Path(snakemake.output.table).parent)
    write_text(snakemake.output.tests, regression_tests(found, found.notes["function"]))
