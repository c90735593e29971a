from mutamorph.runner.rules import any_of, growing, of, plain_settings, settings
from mutamorph.runner.session import Session

SESSION = Session(workflow, config, checkpoints)
CONFIG, PLANS, GPU = SESSION.config, SESSION.plans, SESSION.gpu
SUBJECTS = PLANS.subjects

# The run ends its jobs itself, so Ctrl-C makes none of them print a traceback.
shell.prefix("trap '' INT; set -euo pipefail; ")


wildcard_constraints:
    subject=any_of(CONFIG.subjects),
    program=any_of(CONFIG.programs),
    simulation=any_of(CONFIG.simulations),
    shard=r"\d+",


onstart:
    SESSION.on_start()


onsuccess:
    SESSION.on_success()


onerror:
    SESSION.on_error()
