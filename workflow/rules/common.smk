import re
import sys

from mutamorph.config.load import load_config
from mutamorph.errors import MutamorphError
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.fingerprint import settings

try:
    CONFIG = load_config(config, BUNDLE)
except MutamorphError as error:
    sys.exit(f"mutamorph: error: {error}")


def one_of(names):
    """A wildcard constraint that keeps the rules of subjects, programs and simulations apart."""
    return "|".join(map(re.escape, names)) or "(?!)"


def growing(amount):
    """A resource that doubles on each retry."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


wildcard_constraints:
    program=one_of(CONFIG.programs),
    simulation=one_of(CONFIG.simulations),
