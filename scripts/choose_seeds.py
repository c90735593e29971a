"""Lists the inputs that may seed a search, and has the ranker order the most fragile."""

from pathlib import Path

from mutamorph.runner.job import job
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.instances import load_instances
from mutamorph.stages.rank.result import load_ranker
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    subject = ConfiguredSubject(settings["subject"])
    ranker = load_ranker(Path(snakemake.input.ranker[0]).parent)
    pool = choose_pool(
        subject,
        load_instances(subject, snakemake.input.original),
        lambda data, rows: ranker.score(subject, data, rows),
        Validity.load(snakemake.input, settings["false_alarm"]),
        EvolveConfig(**settings["evolve"]),
    )
    pool.write(snakemake.output[0])
