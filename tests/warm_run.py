"""`mutamorph run` for a `Launcher`, which makes these imports once for all of a worker's tests."""

import json
import os
import socket
import sys
import warnings

import scipy.stats  # noqa: F401

import mutamorph.config.load
import mutamorph.report.page
import mutamorph.runner.internals
import mutamorph.subjects.configured  # noqa: F401
from mutamorph.runner import cli, launcher

if __name__ == "__main__":
    folder, printed, sys.argv[1:] = json.loads(os.environ.pop("MUTAMORPH_TEST_RUN"))
    os.chdir(folder)
    sys.path += filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    for stream in (1, 2):
        os.dup2(os.open(printed, os.O_WRONLY | os.O_APPEND), stream)
    # The run's own launcher is a fork too, so its jobs find the same imports.
    ours, theirs = socket.socketpair()
    with warnings.catch_warnings(action="ignore"):
        server = os.fork()
    if server:
        theirs.close()
        launcher.LAUNCHER._connection = lambda: ours
        cli.main()
    else:
        ours.close()
        launcher.serve(theirs)
