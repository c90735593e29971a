"""One live run in a folder, and a clean start after a crash."""

import fcntl
import os
import shutil
import socket
import threading
from pathlib import Path

from mutamorph.core.errors import MutamorphError

_STATE = Path(".snakemake")
_LOCK = _STATE / "mutamorph.lock"
_HOST = "MUTAMORPH_RUN_HOST"
_RECORDS = Path("results/.provenance")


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
    shutil.rmtree(_STATE / "locks", ignore_errors=True)
    os.environ[_HOST] = socket.gethostname()


def keep_records_with_results() -> None:
    """Without its records Snakemake takes any old result for current, so they travel together."""
    for name in ("metadata", "incomplete"):
        link, records = _STATE / name, _RECORDS / name
        records.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            _STATE.mkdir(exist_ok=True)
            if link.exists():
                shutil.copytree(link, records, dirs_exist_ok=True)
                shutil.rmtree(link)
            link.symlink_to(".." / records)


def end_with_the_run() -> None:
    """A local job that outlived a killed run could later overwrite the next run's results."""

    def wait() -> None:
        fcntl.flock(os.open(_LOCK, os.O_RDONLY), fcntl.LOCK_SH)
        os._exit(1)

    if os.environ.get(_HOST) == socket.gethostname():
        threading.Thread(target=wait, daemon=True).start()
