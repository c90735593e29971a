"""However a run is split, killed or placed, it ends with the same tables."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch

import mutamorph
from mutamorph.core.files import atomic
from tests import toys
from tests.workflow import Project

IMAGES = toys.pictures(60)
RELATIONS = ["rotation", "blur", "noise"]
CONFIG = {
    "subjects": {
        "toy": {
            "data": {"format": "numpy", "test": "images.npy"},
            "model": {"source": "net.py:build", "weights": "net.pt"},
        }
    },
    "relations": {"use": RELATIONS, "strength": 3},
}
TARGET = "results/toy/failures.parquet"


@pytest.fixture
def toy(project):
    np.save(project.folder / "images.npy", IMAGES)
    shutil.copy(toys.__file__, project.folder / "net.py")
    torch.save(toys.build(seed=1).state_dict(), project.folder / "net.pt")
    project.configure(CONFIG)
    return project


def assert_equals_one_pass_in_memory(project: Project):
    expected = mutamorph.scan(toys.build(seed=1), IMAGES, relations=RELATIONS, strength=3)
    assert len(expected.failures) > 0
    for table in ("sources", "relations", "failures"):
        pd.testing.assert_frame_equal(project.table(f"toy/{table}"), getattr(expected, table))


def start(project, until_log):
    """A run that has got as far as the job with this log."""
    log = project.folder / "logs/toy" / until_log
    command = project.command(TARGET, "--cores", "1")
    run = subprocess.Popen(
        command, cwd=project.folder, start_new_session=True, stderr=subprocess.DEVNULL
    )
    while not log.exists():
        assert run.poll() is None
        time.sleep(0.002)
    return run


def times_of(project):
    files = (project.results / "toy").rglob("[!.]*.*")
    return {file: file.stat().st_mtime_ns for file in files}


@pytest.mark.long
def test_a_sharded_run_survives_a_kill_at_each_stage(toy):
    toy.configure(CONFIG | {"shard_size": 35})
    stages = ["generate-*", "fit_validator.log", "validate-*", "predict-*", "judge.log"]
    while stages:
        before = set(toy.folder.glob("logs/toy/*"))
        command = toy.command(TARGET, "--cores", "1")
        run = subprocess.Popen(
            command, cwd=toy.folder, start_new_session=True, stderr=subprocess.DEVNULL
        )
        reached = []
        while not reached:
            assert run.poll() is None
            time.sleep(0.002)
            new = set(toy.folder.glob("logs/toy/*")) - before
            reached = [stage for stage in stages if any(log.match(stage) for log in new)]
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
        stages.remove(reached[0])
        for table in toy.results.rglob("[!.]*.parquet"):
            assert len(pd.read_parquet(table)) > 0
    finished = {file: time for file, time in times_of(toy).items() if "work" in file.parts}
    toy.run(TARGET, "--cores", "all")
    assert len(finished) == 8
    assert finished.items() <= times_of(toy).items()
    assert not list(toy.results.rglob(".partial*"))
    assert_equals_one_pass_in_memory(toy)


def test_a_second_live_run_is_refused_and_the_first_finishes(toy):
    first = start(toy, "generate-0.log")
    first.send_signal(signal.SIGSTOP)
    try:
        assert "Another run is working" in toy.run(TARGET, succeeds=False)
    finally:
        first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert_equals_one_pass_in_memory(toy)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "table").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "table") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("table", "old")]


def test_each_job_gets_a_card_of_its_own(tmp_path):
    (tmp_path / ".snakemake").mkdir()
    code = (
        "import os; from mutamorph.runner.cards import claim_card; claim_card(); "
        "print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True); input()"
    )
    options = {"cwd": tmp_path, "env": os.environ | {"MUTAMORPH_CARDS": "4,6"}, "text": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", code], **options, **pipes) for _ in range(4)]
    claimed = sorted(job.stdout.readline().strip() for job in jobs)
    for job in jobs:
        job.communicate("\n")
    assert claimed == ["4", "4", "6", "6"]


@pytest.mark.skipif(not os.environ.get("SLURM_CONF"), reason="SLURM_CONF names no cluster")
def test_slurm_gives_the_same_tables_and_a_gpu_to_network_rules_only(toy):
    soon = ["--slurm-init-seconds-before-status-checks", 2, "--seconds-between-status-checks", 1]
    toy.run(TARGET, "--profile", "slurm", *soon)
    assert_equals_one_pass_in_memory(toy)
    fields = ["--allocations", "--noheader", "--parsable2", "--format=WorkDir,AllocTRES,JobID"]
    accounted = [
        line.split("|")
        for line in subprocess.check_output(["sacct", *fields], text=True).splitlines()
    ]
    has_gpu = {
        job: "gres/gpu" in used for folder, used, job in accounted if folder == str(toy.folder)
    }
    assert sorted(has_gpu.values()) == [False, True, True, True, True]
