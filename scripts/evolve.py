"""Searches for inputs that kill each target and the control, with their guides alone."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.archives import export_archives
from mutamorph.stages.evolve.pool import Pool
from mutamorph.stages.evolve.search import InputSearch
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.instances import stored_instances, template
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    given, subject = snakemake.input, template(settings["subject"])
    search = InputSearch(
        subject,
        Pool.read(given.pool),
        stored_instances(subject, given, "guides"),
        Validity.load(given, settings["false_alarm"]),
        EvolveConfig(**settings["evolve"]),
        snakemake.wildcards.method,
        int(snakemake.wildcards.run),
    )
    run = search.against_all([Path(file).parent.name for file in given.guides])
    run.save(snakemake.output.table)
    export_archives(run, search.data, search.config, snakemake.output.folder)
