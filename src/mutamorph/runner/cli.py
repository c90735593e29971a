"""The `mutamorph` command."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.core.version import __version__
from mutamorph.runner.bundle import BUNDLE
from mutamorph.runner.probe import import_torch_meanwhile
from mutamorph.runner.terminal import ERROR_MARK, STOPPED_BY

USAGE = """usage: mutamorph init [text | table] | run [TARGET ...] [SNAKEMAKE OPTION ...]

  init   write a commented mutamorph.yaml here, for images unless you say otherwise
  run    run mutamorph.yaml, or the demo if there is none, on all cores

  mutamorph run check                  fail if a limit in the config is broken
  mutamorph run --dry-run              list the jobs
  mutamorph run --configfile F         run another config
  mutamorph run --profile slurm        also: laptop, multi-gpu, or your own
"""
# Each rule's settings hold a digest of its code, so a reinstall alone need rerun nothing.
_TRIGGERS = ["mtime", "params", "input", "software-env"]


def main() -> None:
    try:
        match sys.argv[1:]:
            case ["run", *arguments]:
                run(arguments)
            case ["init"]:
                init()
            case ["init", "text" | "table" as kind]:
                init(f"starter-{kind}")
            case ["--version"]:
                print(f"mutamorph {__version__}")
            case ["-h" | "--help"] | ["init", "-h" | "--help"]:
                print(USAGE, end="")
            case _:
                sys.exit(USAGE.rstrip())
    except MutamorphError as error:
        sys.exit(f"{ERROR_MARK}{error}")
    except KeyboardInterrupt:
        STOPPED_BY.append(signal.SIGINT)
    finally:
        if STOPPED_BY:
            print("Stopped. Repeat the command to go on; finished jobs are kept.", file=sys.stderr)
            sys.exit(128 + STOPPED_BY[0])


def init(starter: str = "starter") -> None:
    from mutamorph.config.load import LOCAL_CONFIG, local_config

    if existing := local_config():
        raise MutamorphError(f"{existing} exists already. Edit it, or move it away first.")
    LOCAL_CONFIG.write_bytes((BUNDLE / "config" / f"{starter}.yaml").read_bytes())
    print(f"Wrote {LOCAL_CONFIG}. Point it at your data and model, then type: mutamorph run")


def run(written: list[str]) -> None:
    # Searching the imported modules for garbage finds none, at the start or at the exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if any(Path("results").glob("*/work/predict")):
        import_torch_meanwhile()  # To see whether the model has changed.
    arguments = snakemake_arguments(written)
    with deferred("pandas"):  # The Slurm plugin imports it for a report on efficiency.
        from mutamorph.runner.internals import run_snakemake

    with deferred("nbformat"):  # Imported for every script, and used for notebooks.
        run_snakemake(arguments, not {"--verbose", "--dry-run", "--dryrun", "-n"} & set(written))


@contextmanager
def deferred(name: str) -> Iterator[None]:
    """What imports this module meanwhile gets a stand-in, which loads it on first use."""

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def load(attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__path__", "__version__"):
            raise AttributeError(attribute)
        withdraw()
        return getattr(import_module(name), attribute)

    stand_in = ModuleType(name)
    vars(stand_in).update(__getattr__=load)
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()


def snakemake_arguments(written: list[str]) -> list[str]:
    from mutamorph.config.load import read_yaml

    arguments = list(written)
    for position, option in enumerate(written):
        values = list(takewhile(lambda word: not word.startswith("-"), written[position + 1 :]))
        name, _, joined = option.partition("=")
        if name in ("--configfile", "--configfiles"):
            # Snakemake would answer a slip in the file with a traceback.
            for file in [joined] if joined else values:
                read_yaml(Path(file))
        elif option == "--profile" and values:
            bundled = BUNDLE / "workflow" / "profiles" / values[0]
            arguments[position + 1] = str(bundled) if _only_ours(bundled, values[0]) else values[0]
    # A profile sets its own number; on a cluster the login node's cores must not cap the jobs.
    is_placed = any(word.startswith(("--profile", "--executor")) for word in written)
    cores = [] if is_placed or "SNAKEMAKE_PROFILE" in os.environ else ["--cores", "all"]
    defaults = [*cores, "--rerun-triggers", *_TRIGGERS, "--rerun-incomplete"]
    if {"all", "check"} <= set(written):
        defaults.append("--keep-going")  # The report matters most when the gate fails.
    snakefile = ["--snakefile", str(BUNDLE / "Snakefile")]
    return [*defaults, *snakefile, *arguments]


def _only_ours(bundled: Path, written: str) -> bool:
    return bundled.is_dir() and not Path(written).exists()
