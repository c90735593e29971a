"""Lists the inputs that may seed a search, and has the ranker order the most fragile."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.mutation.instances import load_instances
from mutamorph.stages.rank.scoring import score_inputs
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    subject, ranker = ConfiguredSubject(settings["subject"]), Path(snakemake.input.ranker[0]).parent
    pool = choose_pool(
        subject,
        load_instances(subject, snakemake.input.original),
        lambda data, rows: score_inputs(subject, data, ranker, rows),
        Validity.load(snakemake.input, settings["false_alarm"]).accepts,
        **settings["pool"],
    )
    pool.write(snakemake.output[0])
