"""Searches for inputs that kill each target and the control, with their guides alone."""

from pathlib import Path

from mutamorph.config.evolve import EvolveConfig
from mutamorph.evolve.pool import Pool, load_validity
from mutamorph.evolve.searches import Searches
from mutamorph.evolve.searching import search_targets
from mutamorph.mutation.instances import load_instances
from mutamorph.mutation.jobs import template
from mutamorph.mutation.mutants import CONTROL
from mutamorph.runner.job import job

with job(snakemake) as settings:
    subject = template(settings["subject"])
    guides = {Path(file).parent.name: file for file in snakemake.input.guides}
    searches = Searches(
        subject,
        Pool.read(snakemake.input.pool),
        load_instances(subject, snakemake.input.original),
        load_instances(subject, guides[CONTROL]),
        load_validity(snakemake.input.validator, settings["false_alarm"]),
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
