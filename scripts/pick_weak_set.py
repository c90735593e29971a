"""Lists the test inputs that the original's guides find easiest."""

from mutamorph.config.mutation import WeakConfig
from mutamorph.mutation.scoring import pick_weak_set
from mutamorph.runner.job import job

with job(snakemake) as settings:
    config = WeakConfig(**settings["weak"])
    pick_weak_set(snakemake.input[0], config, settings["task"], snakemake.output[0])
