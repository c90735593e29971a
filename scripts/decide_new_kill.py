"""Says which runs' new inputs kill one value of a range, from which K's bisections go on."""

import json
from pathlib import Path

from mutamorph.core.files import write_json
from mutamorph.runner.job import job
from mutamorph.stages.evolve.kills import KillAnalysis
from mutamorph.stages.evolve.pool import Pool
from mutamorph.stages.evolve.scoring import measured_runs
from mutamorph.stages.mutation.analysis import Analysis
from mutamorph.stages.mutation.instances import stored_instances, template
from mutamorph.stages.mutation.settings import KillingConfig
from mutamorph.tables import ResultTable

with job(snakemake) as settings:
    given, subject = snakemake.input, template(settings["subject"])
    analysis = Analysis.load(given, KillingConfig(**settings["killing"]))
    kills = KillAnalysis(analysis, **json.loads(Path(given.targets).read_bytes()))
    runs = measured_runs(
        [ResultTable.load(file) for file in given.archives],
        subject.dataset(Pool.read(given.pool).split),
        stored_instances(subject, given, "judges"),
    )
    name = snakemake.wildcards.mutant
    killed = {f"{run.method}/{run.number}": kills.kill(run, name)["killed"] for run in runs}
    write_json(snakemake.output.verdicts, killed)
