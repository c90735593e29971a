"""A job's notes on what it used that no setting names: files, packages and the models as built."""

import json
import os
import sys
import time
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from types import FrameType
from typing import Any

from mutamorph.core.listeners import LISTENERS
from mutamorph.core.usercode import is_users, users_modules
from mutamorph.runner.workdir import RECORDS

_SYSTEM = ("/dev/", "/etc/", "/proc/", "/run/", "/sys/")


def job_key(outputs: Iterable[str]) -> str:
    return sha256(min(outputs).encode()).hexdigest()[:24]


def notes_file(key: str) -> Path:
    return RECORDS / "notes" / f"{key}.jsonl"


class Usage:
    """Writes a line for each thing at once, so that a forked process can add its own."""

    def __init__(self, outputs: Iterable[str]) -> None:
        path = notes_file(job_key(outputs))
        path.parent.mkdir(parents=True, exist_ok=True)
        self._notes = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o666)
        self._seen: set[tuple[str, str]] = set()
        self._started, self._home = time.time(), f"{Path.cwd()}/"
        self._note("started", "", self._started)
        sys.addaudithook(self._audit)
        LISTENERS.append(self._built)

    def close(self) -> None:
        for file in users_modules().values():
            self._note("read", file.removeprefix(self._home), self._started)
        self._note("imported", "", sorted({name.partition(".")[0] for name in list(sys.modules)}))

    def _note(self, kind: str, name: str, value: Any) -> None:
        if (kind, name) not in self._seen:
            self._seen.add((kind, name))
            os.write(self._notes, f"{json.dumps([kind, name, value])}\n".encode())

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        if not _runs_users_code(sys._getframe(1)):
            return
        file = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        name = file.removeprefix(self._home)
        if is_users(file) and not name.startswith(_SYSTEM) and "__pycache__" not in name:
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._note("written", name, None)
            elif not Path(file).is_dir():
                self._note("read", name, time.time() if Path(file).exists() else None)

    def _built(self, subject: Any, aspect: str, value: Any) -> None:
        from mutamorph.subjects.fingerprint import fingerprint, is_told_by_files

        spec = subject.spec.model_dump_json()
        if (aspect, spec) not in self._seen and not is_told_by_files(subject.spec.model):
            self._seen.add((aspect, spec))
            self._note("model", f"{aspect} {spec}", fingerprint(subject, aspect, value))


def _runs_users_code(frame: FrameType | None) -> bool:
    while frame:
        if is_users(frame.f_code.co_filename) and frame.f_globals.get("__name__") != "__main__":
            return True
        frame = frame.f_back
    return False
