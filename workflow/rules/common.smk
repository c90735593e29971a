import re
import sys

from mutamorph.config.data import SPLITS
from mutamorph.config.load import load_config
from mutamorph.errors import MutamorphError
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.fingerprint import settings
from mutamorph.runner.plan import Plan

try:
    CONFIG = load_config(config, BUNDLE)
    PLAN = Plan(CONFIG)
    if workflow.is_main_process:
        PLAN.check()
except MutamorphError as error:
    sys.exit(f"mutamorph: error: {error}")

GPU = 1


def one_of(names):
    """A wildcard constraint that keeps the rules of subjects, programs and simulations apart."""
    return "|".join(map(re.escape, names)) or "(?!)"


def growing(amount):
    """A resource, as a number or a function of the wildcards, that doubles on each retry."""
    return lambda wildcards, attempt: int(
        (amount(wildcards) if callable(amount) else amount) * 2 ** (attempt - 1)
    )


def shard_threads(wildcards):
    """Shards use cores better than threads do, so a job gets only the cores that are left over."""
    return max(1, min(8, workflow.cores // PLAN.shards(wildcards.subject)))


wildcard_constraints:
    subject=one_of(CONFIG.subjects),
    program=one_of(CONFIG.programs),
    simulation=one_of(CONFIG.simulations),
    shard=r"\d+",
