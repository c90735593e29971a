import os
import sys
import time

from mutamorph.config.load import load_config
from mutamorph.config.plans import Plans
from mutamorph.core.errors import MutamorphError
from mutamorph.runner import terminal
from mutamorph.runner import workdir as workdir_state
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.cards import cards
from mutamorph.runner.job import ERROR_MARK
from mutamorph.runner.rules import any_of, growing, of, settings

STARTED = time.time()
os.environ.update(MUTAMORPH_JOB="1")
# An idle torch thread spins for milliseconds, which makes a job five times slower on a busy machine.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
# A cluster job reads this file again, with other options, and must get what it was submitted with.
if workflow.is_main_process:
    if cards() and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(cards()))
    gpus = workflow.global_resources.get("gpu")
    os.environ.update(
        MUTAMORPH_GPU="0" if gpus.value == 0 else "1",
        MUTAMORPH_CORES=str(workflow.resource_settings.cores or 1),
    )
GPU, CORES = (int(os.environ.get(f"MUTAMORPH_{name}", 1)) for name in ("GPU", "CORES"))


def finished(name, **wildcards):
    return getattr(checkpoints, name).get(**wildcards).output


try:
    CONFIG = load_config(config, BUNDLE, workflow.configfiles)
    PLANS = Plans(CONFIG, CORES, finished)
    if workflow.is_main_process:
        PLANS.check()
        if not workflow.output_settings.dryrun:
            workdir_state.enter()
        workdir_state.keep_records_with_results()
except MutamorphError as error:
    sys.exit(f"{ERROR_MARK}{error}")
SUBJECTS = PLANS.subjects


wildcard_constraints:
    subject=any_of(CONFIG.subjects),
    program=any_of(CONFIG.programs),
    simulation=any_of(CONFIG.simulations),
    shard=r"\d+",


onstart:
    for name in sorted(
        {j.wildcards.subject for j in workflow.dag.needrun_jobs() if j.name == "predict"}
    ):
        logger.info(SUBJECTS.cost(name))


onsuccess:
    findings = Path("results/findings.txt")
    if findings.exists() and findings.stat().st_mtime >= STARTED:
        terminal.close_with(
            f"{findings.read_text('utf-8').rstrip()}\n\nReport: {Path('results/report.html').resolve()}"
        )


onerror:
    terminal.close_with_errors([log for job in workflow.dag.jobs for log in job.log], STARTED)
