"""Runs the real workflow in a scratch folder and measures it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest single process."""


def real_data() -> Path:
    if not (folder := os.environ.get("MUTAMORPH_TEST_DATA")):
        sys.exit("Set MUTAMORPH_TEST_DATA to the folder of data sets; see docs/performance.md.")
    return Path(folder).resolve()


def cache_folder() -> Path:
    """For trained models and other results that take long to make."""
    return Path(os.environ.get("MUTAMORPH_BENCHMARK_CACHE", "results/benchmarks")).resolve()


def run_workflow(folder: Path, config: dict[str, Any], *arguments: str) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mutamorph.yaml").write_text(yaml.safe_dump(config))
    return run_python(folder, "-m", "mutamorph", "run", *arguments)


def run_python(folder: Path, *arguments: str) -> Cost:
    log, start = folder / "run.log", time.perf_counter()
    with log.open("w") as stream:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=stream, stderr=stream)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def cpu_seconds(function: Callable[[], Any]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def bytes_under(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
