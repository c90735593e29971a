"""A run ends at once and says why, whatever its jobs are doing."""

import os
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest

from tests import toys

FACTORY = """
import os, time

def build():
    with open("building", "w") as note:
        note.write(f"{os.getpid()} {os.environ['CUDA_VISIBLE_DEVICES']!r}")
    os.rename("building", "pid")
    time.sleep(600)
"""


@pytest.fixture
def hanging(project):
    """A run whose model hangs, and the process that it hangs in."""
    np.savez(project.folder / "set.npz", x=toys.pictures(12), y=np.arange(12) % 2)
    (project.folder / "net.py").write_text(FACTORY)
    data = {"format": "numpy", "test": "set.npz", "train": "set.npz"}
    subject = {"data": data, "model": {"source": "net.py:build"}, "training": {"epochs": 1}}
    project.configure({"subjects": {"toy": subject}})
    run = subprocess.Popen(
        project.command("results/toy/model.safetensors", "--resources", "gpu=0"),
        cwd=project.folder,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"},
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not (project.folder / "pid").exists():
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.02)
    pid, run.visible = (project.folder / "pid").read_text().split()
    yield run, psutil.Process(int(pid))
    if run.poll() is None:
        os.killpg(run.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_signal_ends_the_run_and_its_jobs(hanging, send, number):
    run, job = hanging
    send(run.pid, number)
    printed = run.communicate(timeout=30)[1]
    assert "Traceback" not in printed
    assert printed.splitlines()[-1].startswith("Stopped.")
    assert run.returncode == 128 + number
    assert not job.is_running() or job.status() == psutil.STATUS_ZOMBIE


def test_a_killed_job_is_named_and_gpu_0_showed_it_no_card(hanging):
    run, job = hanging
    job.kill()
    printed = run.communicate(timeout=30)[1]
    assert "train was killed, most likely for lack of memory" in printed
    assert "None" not in printed
    assert run.visible == "''"
