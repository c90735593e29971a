"""Starts local jobs as forks of one process, so that a run imports each library only once.

Snakemake still decides what runs when. The process that is forked only ever imports: it
touches no GPU and runs none of the user's code.
"""

import ast
import atexit
import ctypes
import gc
import io
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SHARES_IMPORTS = sys.platform == "linux"
"""The system libraries of macOS do not survive a fork, so a job there starts Python anew."""
_POOLS = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
_POLL_SECONDS = 0.01
SPINNING = {"GOMP_SPINCOUNT": "3000"}
"""An idle torch thread would spin for milliseconds: five times slower on a busy machine."""


class Launcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def start(
        self, script: str, threads: int, tmpdir: str | None = None, stdin: int | None = None
    ) -> Callable[[], int]:
        """The script gets what Snakemake's shell would give it. Returns a wait for its status."""
        folders = dict.fromkeys(("TMPDIR", "TMP", "TEMPDIR", "TEMP"), tmpdir) if tmpdir else {}
        request: dict[str, Any] = {
            "script": str(Path(script).absolute()),
            "folder": str(Path.cwd()),
            "threads": threads,
        }
        request["env"] = _environment(threads) | folders
        ours, theirs = socket.socketpair()
        with theirs, self._lock, suppress(OSError):
            files = [theirs.fileno(), *([] if stdin is None else [stdin])]
            socket.send_fds(self._connection(), [b"."], files)
        with suppress(OSError):
            ours.sendall(f"{json.dumps(request)}\n".encode())

        def wait() -> int:
            with ours, suppress(OSError, ValueError):
                return int(ours.recv(16))
            return -signal.SIGKILL  # As the server was.

        return wait

    def preload(self, script: str) -> None:
        """Makes a script's imports meanwhile, without running it."""
        threading.Thread(target=self.start(script, threads=0), daemon=True).start()

    def stop(self) -> None:
        if self._server:
            self._server.kill()
            self._server.wait()

    def _connection(self) -> socket.socket:
        if self._server is None or self._server.poll() is not None:
            self._requests, theirs = socket.socketpair()
            with theirs:
                command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
                self._server = subprocess.Popen(
                    command, pass_fds=[theirs.fileno()], env=_environment(1)
                )
        return self._requests


LAUNCHER = Launcher()


def _environment(threads: int) -> dict[str, str]:
    return SPINNING | os.environ | {f"{pool}_NUM_THREADS": str(threads) for pool in _POOLS}


def serve(requests: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run ends its jobs itself.
    gc.disable()
    status: list[Any] = []
    atexit.register(_end_early, status)  # Before any library's handler, and so run after them.
    try:
        _become(**_next_job(requests))
        sys.exit(0)
    except SystemExit as ending:
        status.append(ending.code)
        raise


def _end_early(status: list[Any]) -> None:
    """Spares a job half a second of taking the libraries apart."""
    if status and isinstance(status[0], int):
        streams = (one for one in gc.get_objects() if issubclass(type(one), io.IOBase))
        for stream in [*streams, sys.stdout, sys.stderr]:  # Users' code may have left some open.
            with suppress(OSError, ValueError):
                stream.flush()
        ctypes.CDLL(None).fflush(None)
        os._exit(status[0])


def _next_job(requests: socket.socket) -> dict[str, Any]:
    """Returns in each forked job, with its request. The server itself ends with the run."""
    waiting: dict[int, socket.socket] = {}
    while True:
        while waiting and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with waiting.pop(ended[0]) as caller, suppress(OSError):
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
        if not select.select([requests], [], [], _POLL_SECONDS if waiting else None)[0]:
            continue
        received = socket.recv_fds(requests, 1, 2)[1]
        if not received:
            os._exit(0)
        caller = socket.socket(fileno=received[0])
        with caller.makefile() as line:
            request = json.loads(line.readline())
        if _SHARES_IMPORTS:
            _import_for(request["script"])
        if not request["threads"]:
            caller.close()
            continue
        # The one other thread is that of Arrow's allocator, which prepares itself for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            for connection in (requests, caller, *waiting.values()):
                connection.close()
            for stdin in received[1:]:
                os.dup2(stdin, 0)
        for stdin in received[1:]:
            os.close(stdin)
        if not child:
            return request
        waiting[child] = caller


def _import_for(script: str) -> None:
    with suppress(Exception):  # The job meets the same error, and reports it.
        for statement in ast.parse(Path(script).read_bytes()).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                exec(compile(ast.Module([statement], []), script, "exec"), {})
    gc.freeze()
    sys.stdout.flush()


def _become(script: str, folder: str, threads: int, env: dict[str, str]) -> None:
    """Runs the script as if it had imported the libraries itself."""
    os.chdir(folder)
    if not _SHARES_IMPORTS:
        os.execve(sys.executable, [sys.executable, "-P", script], env)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
        torch.set_num_threads(threads)
    if threads > 1:
        from threadpoolctl import threadpool_limits

        threadpool_limits(threads)
    gc.enable()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv.pop())))
