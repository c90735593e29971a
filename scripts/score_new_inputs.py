"""Says what the weak set kills with each run's inputs, and writes the paper's tables."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.pool import Pool
from mutamorph.stages.evolve.scoring import score_new_inputs
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.instances import stored_instances, template
from mutamorph.stages.mutation.result import load
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    given, subject = snakemake.input, template(settings["subject"])
    found = score_new_inputs(
        subject,
        load(Path(given.scores).parent),
        Analysis.load(given, KillingConfig(**settings["killing"])),
        stored_instances(subject, given, "judges"),
        Pool.read(given.pool),
        [ResultTable.load(file) for file in given.archives],
    )
    found.save(Path(snakemake.output.kills).parent)
