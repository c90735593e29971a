"""Draws the study's figures as PDFs, and tells the report which parts the study has."""

from pathlib import Path

from mutamorph.core.files import write_json
from mutamorph.runner.job import job
from mutamorph.stages.study.figures import write_pdfs

with job(snakemake) as settings:
    write_pdfs(Path(snakemake.output.figures).parent, settings["parts"])
    write_json(snakemake.output.parts, {key: settings[key] for key in ("parts", "needs")})
