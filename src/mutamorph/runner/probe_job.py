"""The process of a `Prober`. Its standard input is a socket that brings keys and takes replies."""

import json
import os
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from mutamorph.core.listeners import LISTENERS
from mutamorph.subjects.configured import ConfiguredSubject
from mutamorph.subjects.fingerprint import build, fingerprint


def _serve() -> None:
    asked, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(0), "w")
    for stream in range(3):  # Users' code may read and print.
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    requests: SimpleQueue[str] = SimpleQueue()
    found: dict[str, Any] = {}

    def listen() -> None:
        with suppress(OSError):
            for line in asked:
                requests.put(line.rstrip("\n"))
        os._exit(0)  # The run has ended, even if a model hangs.

    def built(subject: Any, aspect: str, value: Any) -> None:
        if (key := f"{aspect} {spec}") not in found:
            found[key] = None
            found[key] = fingerprint(subject, aspect, value)

    threading.Thread(target=listen, daemon=True).start()
    LISTENERS.append(built)
    while True:
        found.clear()
        aspect, _, spec = requests.get().partition(" ")
        with suppress(Exception):  # The job that runs instead says what is wrong.
            build(ConfiguredSubject(json.loads(spec)), aspect)
        print(json.dumps(found), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
