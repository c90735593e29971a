"""Lists the test inputs that the original's guides find easiest."""

from mutamorph.runner.job import job
from mutamorph.stages.mutation.scoring import pick_weak_set
from mutamorph.stages.mutation.settings import WeakConfig

with job(snakemake) as settings:
    config = WeakConfig(**settings["weak"])
    pick_weak_set(snakemake.input[0], config, settings["task"], snakemake.output[0])
