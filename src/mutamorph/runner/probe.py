"""Builds a model again, to see whether it is still the one that a job ran.

That takes torch, which the planning process cannot afford, so a second process does it meanwhile.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

Fingerprint = list[list[float]]


class Prober:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._known: dict[str, Fingerprint | None] = {}

    def start(self) -> "subprocess.Popen[str]":
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
        return self._process

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def agrees(self, models: dict[str, Fingerprint]) -> bool:
        """`models` has an aspect and a subject's spec as each key. What cannot be built differs."""
        # In this order, one build gives both the answers and the weights.
        return all(_agree(self._fingerprint(key), models[key]) for key in sorted(models))

    def _fingerprint(self, key: str) -> Fingerprint | None:
        if key not in self._known:
            process = self.start()
            assert process.stdin and process.stdout
            with suppress(OSError):
                print(key, file=process.stdin, flush=True)
            self._known |= {key: None} | json.loads(process.stdout.readline() or "{}")
        return self._known[key]


def _agree(now: Fingerprint | None, then: Fingerprint) -> bool:
    if now is None or len(now) != len(then):
        return False
    return all(abs(a - b) <= rounding for (a, _), (b, rounding) in zip(now, then, strict=True))


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Users' code may print.
    requests: SimpleQueue[str] = SimpleQueue()

    def listen(stream: Any) -> None:
        for line in stream:
            requests.put(line.rstrip("\n"))
        os._exit(0)  # The run has ended, even if a model hangs.

    threading.Thread(target=listen, args=[os.fdopen(os.dup(0))], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    from mutamorph.core.listeners import LISTENERS
    from mutamorph.subjects.configured import ConfiguredSubject
    from mutamorph.subjects.fingerprint import build, fingerprint

    found: dict[str, Any] = {}

    def built(subject: Any, aspect: str, value: Any) -> None:
        if (key := f"{aspect} {spec}") not in found:
            found[key] = None
            found[key] = fingerprint(subject, aspect, value)

    LISTENERS.append(built)
    while True:
        found.clear()
        aspect, _, spec = requests.get().partition(" ")
        with suppress(Exception):  # The job that runs instead says what is wrong.
            build(ConfiguredSubject(json.loads(spec)), aspect)
        print(json.dumps(found), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
