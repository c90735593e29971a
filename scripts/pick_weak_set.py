"""Lists the test inputs that the original's guides find easiest."""

import pyarrow as pa

from mutamorph.core.tasks.table import TASKS
from mutamorph.runner.job import job
from mutamorph.stages.mutation.outcomes import read_outcomes, weak_rows
from mutamorph.stages.mutation.settings import WeakConfig
from mutamorph.tables import write_table

with job(snakemake) as settings:
    ease = read_outcomes(snakemake.input[0])["ease"]
    rows = weak_rows(ease, WeakConfig(**settings["weak"]), TASKS[settings["task"]])
    write_table(snakemake.output[0], pa.table({"source": rows}))
