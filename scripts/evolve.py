"""Searches for inputs that kill each target and the control, with their guides alone."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.pool import Pool
from mutamorph.stages.evolve.searches import Searches
from mutamorph.stages.evolve.searching import search_targets
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.instances import load_instances
from mutamorph.stages.mutation.jobs import template
from mutamorph.stages.mutation.mutants import CONTROL
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    subject = template(settings["subject"])
    guides = {Path(file).parent.name: file for file in snakemake.input.guides}
    searches = Searches(
        subject,
        Pool.read(snakemake.input.pool),
        load_instances(subject, snakemake.input.original),
        load_instances(subject, guides[CONTROL]),
        Validity.load(snakemake.input, settings["false_alarm"]).accepts,
        EvolveConfig(**settings["evolve"]),
    )
    search_targets(
        searches,
        snakemake.wildcards.suite,
        int(snakemake.wildcards.run),
        list(guides),
        lambda name: load_instances(subject, guides[name]),
        **snakemake.output,
    )
