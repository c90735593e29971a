"""Writes the report page, and its findings as plain lines."""

from pathlib import Path

from mutamorph.report.page import write_report
from mutamorph.runner.job import job

with job(snakemake) as settings:
    write_report(Path(snakemake.output.page).parent, settings["entries"])
