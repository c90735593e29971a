"""A forked job behaves as a Python of its own would."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from mutamorph.runner import launcher as module
from mutamorph.runner.launcher import Launcher

SCRIPT = """
import atexit, json, os, pathlib, tempfile
import numpy, pyarrow, threadpoolctl, torch

seen = {
    "threads": [torch.get_num_threads(), pyarrow.cpu_count(), os.environ["OMP_NUM_THREADS"]],
    "pools": sorted({pool["num_threads"] for pool in threadpoolctl.threadpool_info()}),
    "surroundings": [tempfile.gettempdir(), os.environ["FLAVOUR"], hasattr(numpy, "mark")],
    "folder": os.getcwd(),
    "draws": [numpy.random.random(), torch.rand(()).item()],
}
numpy.mark = 1
numpy.left_open = pathlib.Path(__file__).with_suffix(".json").open("w")
atexit.register(numpy.left_open.write, json.dumps(seen))
"""


@pytest.fixture
def launch(tmp_path):
    launcher = Launcher()

    def start(code, *arguments):
        (tmp_path / "job.py").write_text(code)
        return launcher.start(str(tmp_path / "job.py"), *arguments)

    yield start
    launcher.stop()


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_job_gets_its_own_threads_environment_and_draws(launch, tmp_path, monkeypatch):
    draws = set()
    for threads in (1, 2):
        monkeypatch.setenv("FLAVOUR", f"number {threads}")
        (scratch := tmp_path / f"scratch{threads}").mkdir()
        monkeypatch.chdir(scratch)
        assert launch(SCRIPT, threads, str(scratch))() == 0
        seen = json.loads((tmp_path / "job.json").read_text())
        assert (seen["threads"], seen["pools"]) == ([threads, threads, str(threads)], [threads])
        assert seen["surroundings"] == [str(scratch), f"number {threads}", False]
        assert seen["folder"] == str(scratch)
        draws.update(seen["draws"])
    assert len(draws) == 4


@pytest.mark.parametrize("shares_imports", [True, False])
def test_every_ending_has_the_status_that_python_gives_it(shares_imports, launch, monkeypatch):
    if not shares_imports:  # As on macOS.
        serve = "import runpy, sys; sys.platform = 'darwin'; "
        serve += f"runpy.run_path({module.__file__!r}, run_name='__main__')"
        popen = subprocess.Popen
        monkeypatch.setattr(
            subprocess, "Popen", lambda words, **o: popen([words[0], "-c", serve, words[-1]], **o)
        )
    endings = ["pass", "raise SystemExit(3)", "1 / 0", "import absent", "import os; os.abort()"]
    statuses = [launch(code, 1)() for code in endings]
    monkeypatch.undo()
    assert statuses == [subprocess.call([sys.executable, "-c", code]) for code in endings]


def test_a_killed_server_fails_its_job_and_is_replaced(launch):
    before = set(psutil.Process().children())
    assert launch("import os; os.kill(os.getppid(), 9)", 1)() == -signal.SIGKILL
    [server] = set(psutil.Process().children()) - before
    os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    assert launch("pass", 1)() == 0
