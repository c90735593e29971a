"""What every script does around its library call: log, and fail in a line or two."""

import ctypes
import errno
import gc
import logging
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mutamorph.core.errors import MutamorphError
from mutamorph.runner.cards import claim_card, hide_cards
from mutamorph.runner.terminal import ERROR_MARK
from mutamorph.runner.usage import Usage
from mutamorph.runner.workdir import end_with_the_run

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@contextmanager
def job(snakemake: Any) -> Iterator[dict[str, Any]]:
    """Yields the rule's settings. The `mutamorph` logger's warnings also reach the terminal."""
    logger = logging.getLogger("mutamorph")
    logger.setLevel(logging.INFO)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    owner = "".join(f"{name}: " for name in list(snakemake.wildcards)[:1])
    terminal.setFormatter(logging.Formatter("%(owner)s%(message)s", defaults={"owner": owner}))
    logger.addHandler(terminal)
    logger.addHandler(logging.FileHandler(snakemake.log[0], "w", "utf-8", errors="replace"))
    logger.info("%s: building %s", snakemake.rule, " ".join(snakemake.output))
    end_with_the_run()
    if getattr(snakemake.resources, "gpu", 0):
        claim_card()
    elif hasattr(snakemake.wildcards, "subject"):
        hide_cards()  # Or it would take a card that the scheduler has given to another job.
    if "torch" in sys.modules:
        _tune_glibc()
    gc.freeze()
    gc.set_threshold(200_000)
    results = [path for path in snakemake.output if path.startswith("results/")]
    try:
        usage = Usage(results) if results else None
        yield snakemake.params.settings
        if usage:
            usage.close()
    except Exception as error:
        logger.info(traceback.format_exc())
        # The run prints this last, from the log, wherever the job ran.
        logger.info("%s%s", ERROR_MARK, _message(error, Path(snakemake.log[0])))
        sys.exit(1)
    logger.info("done")


def _tune_glibc() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # Or each large tensor goes back to the kernel, and the next batch faults it in again.
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**29)


def _message(error: Exception, log: Path) -> str:
    if isinstance(error, MutamorphError):
        return str(error)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The disk is full. Free some space and repeat the command; finished jobs are kept."
    return f"{type(error).__name__}: {error} (the traceback is in {log})"
