"""Writes the report page, and its findings as plain lines."""

from functools import partial
from pathlib import Path

from mutamorph.core.files import write_text
from mutamorph.core.gate import CheckConfig
from mutamorph.report.page import render
from mutamorph.runner.job import job
from mutamorph.stages.table import stored_entry

with job(snakemake) as settings:
    results, limits = Path(snakemake.output.page).parent, CheckConfig(**settings["limits"])
    entries = (partial(stored_entry, results, entry, limits) for entry in settings["entries"])
    page, findings = render(entries)
    write_text(snakemake.output.page, page)
    write_text(snakemake.output.findings, "".join(f"{line}\n" for line in findings))
