"""Builds a model again, to see whether it is still the one that a job ran.

That takes torch, which the planning process cannot afford, so a second process does it meanwhile.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path

from mutamorph.runner.launcher import LAUNCHER

Fingerprint = list[list[float]]
_SCRIPT = str(Path(__file__).with_name("probe_job.py"))


def import_torch_meanwhile() -> None:
    LAUNCHER.preload(_SCRIPT)


class Prober:
    def __init__(self) -> None:
        self._line: socket.socket | None = None
        self._known: dict[str, Fingerprint | None] = {}

    def start(self) -> socket.socket:
        if self._line is None:
            self._line, theirs = socket.socketpair()
            with theirs:
                threads = int(os.environ["MUTAMORPH_CORES"])
                self._wait = LAUNCHER.start(_SCRIPT, threads, stdin=theirs.fileno())
        return self._line

    def stop(self) -> None:
        if self._line:
            self._line.close()
            self._line = None
            if self._known:  # Or it has built nothing, and may still be importing.
                self._wait()

    def agrees(self, models: dict[str, Fingerprint]) -> bool:
        """`models` has an aspect and a subject's spec as each key. What cannot be built differs."""
        # In this order, one build gives both the answers and the weights.
        return all(_agree(self._fingerprint(key), models[key]) for key in sorted(models))

    def _fingerprint(self, key: str) -> Fingerprint | None:
        if key not in self._known:
            reply = ""
            with suppress(OSError), self.start().makefile("rw") as line:
                print(key, file=line, flush=True)
                reply = line.readline()
            self._known |= {key: None} | json.loads(reply or "{}")
            if not reply:
                self.stop()  # The model crashed it.
        return self._known[key]


def _agree(now: Fingerprint | None, then: Fingerprint) -> bool:
    if now is None or len(now) != len(then):
        return False
    return all(abs(a - b) <= rounding for (a, _), (b, rounding) in zip(now, then, strict=True))
