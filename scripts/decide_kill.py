"""Says which suites kill one mutant, from which their bisections take the next step."""

from mutamorph.core.files import write_json
from mutamorph.runner.job import job
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.search import SUITES
from mutamorph.stages.mutation.settings import KillingConfig

with job(snakemake) as settings:
    analysis = Analysis.load(snakemake.input, KillingConfig(**settings["killing"]))
    killed = {suite: analysis.kills(suite)(snakemake.wildcards.mutant) for suite in SUITES}
    write_json(snakemake.output.verdicts, killed)
