"""Checks other implementations of a program against its outputs and relations."""

from mutamorph.runner.job import job
from mutamorph.stages.discover.result import Discovery
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.steps import compare
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    found = Discovery(
        ResultTable.load(snakemake.input.table), ResultTable.load(snakemake.input.laws)
    )
    compare(ProgramConfig(**settings["program"]), found).save(snakemake.output[0])
