"""What a run prints: a line a job, the cost before it starts, and the outcome at its end."""

import atexit
import logging
import sys
from collections.abc import Iterable
from pathlib import Path

from mutamorph.runner.job import ERROR_MARK

_CHATTER = (
    *("Using shell", "Provided ", "Rules claiming", "Conda environments: ignored", "Group jobs"),
    *("Select jobs", "Execute ", "Finished jobid", "Updating checkpoint", "DAG of jobs will be"),
    *(
        "Complete log",
        "Elapsed time",
        "Removing temporary",
        "Activating conda",
        "Assuming unrestricted",
    ),
    *("Building DAG", "Shutting down", "Exiting because"),
)
_ECHOES = ("CalledProcessError", "Exiting because", "At least one job did not complete")


class Brief(logging.Filter):
    """Cuts Snakemake's messages down to a line a job. `--verbose` leaves them whole."""

    def __init__(self) -> None:
        super().__init__()
        self.progress = ""

    def filter(self, record: logging.LogRecord) -> bool:
        event, facts = str(getattr(record, "event", "")), vars(record)
        if event == "progress":
            self.progress = f"[{facts['done']}/{facts['total']} done] "
        elif event == "job_info" and facts["rule_msg"]:
            print(self.progress + facts["rule_msg"], file=sys.stderr, flush=True)
        elif event == "job_error":
            if not _errors_in(facts["log"]):
                return True
            print(f"{facts['rule_name']} failed ({facts['log'][0]})", file=sys.stderr, flush=True)
        elif record.levelno >= logging.ERROR:
            # A script's exit status adds nothing to what the script has printed.
            return not any(words in record.getMessage() for words in _ECHOES)
        elif event != "workflow_started":
            return not record.getMessage().startswith(_CHATTER)
        return False


def close_with(text: str) -> None:
    """Printed after Snakemake's own last words."""
    if text:
        atexit.register(print, f"\n{text.rstrip()}", file=sys.stderr)


def close_with_errors(logs: Iterable[str], since: float) -> None:
    fresh = [log for log in logs if Path(log).exists() and Path(log).stat().st_mtime >= since]
    close_with("\n".join(dict.fromkeys(_errors_in(fresh))))


def _errors_in(logs: Iterable[str]) -> list[str]:
    texts = [Path(log).read_text(errors="replace") for log in logs if Path(log).exists()]
    return [text[text.rindex(ERROR_MARK) :].rstrip() for text in texts if ERROR_MARK in text]
