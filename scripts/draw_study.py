"""Draws the study's figures as PDFs."""

from mutamorph.core.files import atomic
from mutamorph.report.media import chart_style
from mutamorph.runner.job import job
from mutamorph.stages.study.figures import charts
from mutamorph.stages.study.result import load

with job(snakemake) as settings, atomic(snakemake.output[0]) as folder, chart_style():
    folder.mkdir()
    for name, chart in charts(load(folder.parents[1], settings["parts"])):
        chart.figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
