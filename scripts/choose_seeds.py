"""Lists the inputs that may seed a search, and those of them that lie nearest the boundary."""

from mutamorph.runner.job import job
from mutamorph.stages.evolve.pool import choose_pool
from mutamorph.stages.evolve.settings import EvolveConfig
from mutamorph.stages.mutation.instances import load_instances, template
from mutamorph.validity.validity import Validity

with job(snakemake) as settings:
    subject = template(settings["subject"])
    pool = choose_pool(
        subject,
        load_instances(subject, snakemake.input.original),
        Validity.load(snakemake.input, settings["false_alarm"]),
        EvolveConfig(**settings["evolve"]),
    )
    pool.write(snakemake.output[0])
