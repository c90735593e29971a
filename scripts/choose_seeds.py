"""Lists the inputs that may seed a search, and has the ranker order the most fragile."""

from pathlib import Path

from mutamorph.evolve.pool import choose_pool, load_validity
from mutamorph.mutation.instances import load_instances
from mutamorph.prioritize.scoring import score_inputs
from mutamorph.runner.job import job
from mutamorph.subjects.subject import Subject

with job(snakemake) as settings:
    subject, ranker = Subject(settings["subject"]), Path(snakemake.input.ranker[0]).parent
    pool = choose_pool(
        subject,
        load_instances(subject, snakemake.input.original),
        lambda data, rows: score_inputs(subject, data, ranker, rows),
        load_validity(snakemake.input.validator, settings["false_alarm"]),
        **settings["pool"],
    )
    pool.write(snakemake.output[0])
