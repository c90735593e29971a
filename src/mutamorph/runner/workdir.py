"""One live run in a folder, and a clean start after a crash."""

import fcntl
import os
import shutil
import signal
import socket
import threading
from contextlib import suppress
from pathlib import Path

from mutamorph.core.errors import MutamorphError
from mutamorph.runner.terminal import STOPPED_BY

_STATE = Path(".snakemake")
_LOCK = _STATE / "mutamorph.lock"
_HOST = "MUTAMORPH_RUN_HOST"
RECORDS = Path("results/.provenance")
DIGESTS = RECORDS / "digests.json"
LOCKS = _STATE / "mutamorph-locks"


def enter() -> None:
    """Holds the folder until this process ends, however it ends."""
    _STATE.mkdir(exist_ok=True)
    try:
        fcntl.flock(os.open(_LOCK, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise MutamorphError(
            f"Another run is working in {Path.cwd()}. Wait for it, or use another folder."
        ) from None
    except OSError:
        return  # A file system without locks cannot prove a run dead, so Snakemake's lock stays.
    shutil.rmtree(LOCKS, ignore_errors=True)
    os.environ[_HOST] = socket.gethostname()


def drop_old_links() -> None:
    """Version 0.1 pointed Snakemake's own folders at our records."""
    for link in (_STATE / "metadata", _STATE / "incomplete"):
        if link.is_symlink() and link.readlink() == ".." / RECORDS / link.name:
            link.unlink()


def stop_on_signals() -> None:
    """Snakemake would wait for the running jobs, and so for ever for a model that hangs."""

    def stop(number: int, _frame: object) -> None:
        import psutil

        STOPPED_BY.append(number)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        raise KeyboardInterrupt  # Snakemake then cancels its cluster jobs.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def end_with_the_run() -> None:
    """A local job that outlived a killed run could later overwrite the next run's results."""

    def wait() -> None:
        fcntl.flock(os.open(_LOCK, os.O_RDONLY), fcntl.LOCK_SH)
        os._exit(1)

    if os.environ.get(_HOST) == socket.gethostname():
        threading.Thread(target=wait, daemon=True).start()
