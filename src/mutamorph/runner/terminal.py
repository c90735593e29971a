"""What a run prints when a job fails, and at its end."""

import atexit
import re
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

ERROR_MARK = "mutamorph: error: "
STOPPED_BY: list[int] = []
"""The signals that asked the run to stop."""


def close_with(text: str) -> None:
    """Printed after Snakemake's own last words, and before what was passed here earlier."""
    if text:
        atexit.register(print, f"\n{text.rstrip()}", file=sys.stderr)


def close_with_errors(logs: Iterable[str], since: float) -> None:
    fresh = [log for log in logs if Path(log).exists() and Path(log).stat().st_mtime >= since]
    close_with("\n".join(dict.fromkeys(filter(None, map(_error_in, fresh)))))


def job_failed(rule: str, log: str, said: str) -> None:
    """`said` is what the executor reports, which is all there is if the job was killed."""
    if not STOPPED_BY:
        print(f"{rule} failed ({log})", file=sys.stderr, flush=True)
        if not _error_in(log):
            close_with(f"{ERROR_MARK}{rule} {_ending(said)}")


def _ending(said: str) -> str:
    found = re.search(r"Signals\.\w+: (\d+)|exit status (\d+)", said)
    if not found:
        return f"failed. {' '.join(said.split())}"
    number = int(found[1] or int(found[2]) - 128)
    if number == signal.SIGKILL:
        return "was killed, most likely for lack of memory. Free some, or pass --cores 1."
    if number in set(signal.Signals):
        return f"was killed by {signal.Signals(number).name} ({signal.strsignal(number)})."
    return f"ended with status {found[2]}. What it printed is above."


def _error_in(log: str) -> str:
    text = Path(log).read_text(errors="replace") if Path(log).exists() else ""
    return text[text.rindex(ERROR_MARK) :].rstrip() if ERROR_MARK in text else ""
