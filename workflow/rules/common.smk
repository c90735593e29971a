import os
import re
import sys
import time

from mutamorph.config.data import SPLITS
from mutamorph.config.load import load_config
from mutamorph.errors import MutamorphError
from mutamorph.runner import terminal
from mutamorph.runner import workdir as workdir_state
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.cards import cards
from mutamorph.runner.fingerprint import settings
from mutamorph.runner.job import ERROR_MARK
from mutamorph.runner.plan import Plan

STARTED = time.time()
os.environ.update(MUTAMORPH_JOB="1")
# An idle torch thread spins for milliseconds, which makes a job five times slower on a busy machine.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
try:
    CONFIG = load_config(config, BUNDLE, workflow.configfiles)
    PLAN = Plan(CONFIG)
    if workflow.is_main_process:
        PLAN.check()
        if not workflow.output_settings.dryrun:
            workdir_state.enter()
        workdir_state.keep_records_with_results()
except MutamorphError as error:
    sys.exit(f"{ERROR_MARK}{error}")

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


def one_of(names):
    """A wildcard constraint that keeps the rules of subjects, programs and simulations apart."""
    return "|".join(map(re.escape, names)) or "(?!)"


def growing(amount):
    """A resource, as a number or a function of the wildcards, that doubles on each retry."""
    return lambda wildcards, attempt: int(
        (amount(wildcards) if callable(amount) else amount) * 2 ** (attempt - 1)
    )


def threads_among(jobs):
    """Jobs use cores better than threads do, so each gets only the cores that are left over."""
    return max(1, min(8, CORES // jobs))


def shard_threads(wildcards):
    return threads_among(PLAN.shards(wildcards.subject))


def checked_tables(wildcards):
    limits = CONFIG.check
    tables = [f"results/{name}/violations.parquet" for name in CONFIG.simulations]
    for name, program in CONFIG.programs.items():
        if program.compare:
            tables.append(f"results/{name}/counterexamples.parquet")
    for name in CONFIG.subjects:
        if limits.max_failure_rate is not None:
            tables.append(f"results/{name}/relations.parquet")
        if limits.min_mutation_score is not None:
            if lacking := mutation_needs(name):
                sys.exit(f"{ERROR_MARK}check.min_mutation_score: {name} has none. {lacking}")
            tables.append(f"results/{name}/mutation_score.parquet")
    return tables


wildcard_constraints:
    subject=one_of(CONFIG.subjects),
    program=one_of(CONFIG.programs),
    simulation=one_of(CONFIG.simulations),
    shard=r"\d+",


onstart:
    for name in sorted(
        {j.wildcards.subject for j in workflow.dag.needrun_jobs() if j.name == "predict"}
    ):
        logger.info(PLAN.cost(name))


onsuccess:
    findings = Path("results/findings.txt")
    if findings.exists() and findings.stat().st_mtime >= STARTED:
        terminal.close_with(
            f"{findings.read_text('utf-8').rstrip()}\n\nReport: {Path('results/report.html').resolve()}"
        )


onerror:
    terminal.close_with_errors([log for job in workflow.dag.jobs for log in job.log], STARTED)
