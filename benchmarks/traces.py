"""Speed and memory of trace checking from text files, beside a plain line-by-line replay."""

import argparse
import heapq
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from mutamorph import MetamorphicTestingHandler
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.ports import Records, blocks, write_records
from mutamorph.stages.traces.runs import load_runs
from mutamorph.stages.traces.settings import SimulationConfig
from mutamorph.stages.traces.times import MILLISECOND
from mutamorph.stages.traces.values import spell_values

INPUTS, OUTPUTS = {"a": "a.txt", "b": "b.txt"}, {"c": "c.txt", "d": "d.txt"}
RULES = ["in:a == 1 -> out:c >= 0", "in:b == 1 and out:d == 1 -> out:c < 100"]
TIMED = ["in:a == 1 -> out:d == 1 within 1 s", "in:b == 1 for 8 ms -> out:c >= 0 for 5 ms"]
TEXT = ["in:a == 1 -> out:c >= 0", "in:b == 1 and out:d == 'on' -> out:c < 100"]
OFTEN_BROKEN = ["in:a == 1 -> out:d == 1", RULES[1]]
CLOCK = "00:00:00:000"
Values = dict[str, Any]


def first(inputs: Values, outputs: Values) -> None:
    if inputs["a"] == 1:
        assert outputs["c"] >= 0


def second(inputs: Values, outputs: Values) -> None:
    if inputs["b"] == 1 and outputs["d"] in (1, "on"):
        assert outputs["c"] < 100


def first_on_ports(inputs: Values, outputs: Values) -> None:
    if inputs["a"].curr_state == 1:
        assert outputs["c"].curr_state >= 0


def second_on_ports(inputs: Values, outputs: Values) -> None:
    if inputs["b"].curr_state == 1 and outputs["d"].curr_state == 1:
        assert outputs["c"].curr_state < 100


def never_fires(inputs: Values, outputs: Values) -> None:
    if inputs["a"] == 7:
        assert outputs["c"] >= 0


def write_run(folder: Path, rows: int, shared: bool, style: str, text: bool = False) -> Path:
    """Three random switches and a random decimal, on shared times or each on its own."""
    folder.mkdir()
    random, count = np.random.default_rng(0), rows // 4
    columns = {"time": np.arange(count) / 250}
    for position, name in enumerate("abcd"):
        times = 4 * np.arange(count)
        times[1:] += 0 if shared else position
        numbers = random.integers(0, 10_000, count) / 100 if name == "c" else random.random(count)
        columns[name] = numbers = numbers if name == "c" else numbers.round()
        words = pa.array(np.where(numbers, "on", "off")) if text and name == "d" else None
        values = spell_values(numbers, words and words.cast(pa.large_string()))
        records = (Records(times[b] * MILLISECOND, values[b], style) for b in blocks(count))
        write_records(folder / f"{name}.txt", records)
    if shared:
        pyarrow.csv.write_csv(pa.table(columns), folder / "run.csv")
        pyarrow.parquet.write_table(pa.table(columns), folder / "run.parquet")
    return folder


def plain_records(path: Path, values: Values, name: str) -> Iterator[tuple[Any, ...]]:
    with path.open() as lines:
        for line in lines:
            stamp, text = line.split()
            if ":" in stamp:
                hours, minutes, seconds, rest = map(int, stamp.split(":"))
                moment = hours * 3600 + minutes * 60 + seconds + rest / 1000
            else:
                moment = float(stamp)
            yield moment, values, name, text if text.isalpha() else float(text)


def plain_replay(folder: Path) -> None:
    """What a careful script would do: merge the files, and call two functions at each step."""
    inputs: Values = {}
    outputs: Values = {}
    sides = ((inputs, INPUTS), (outputs, OUTPUTS))
    streams = [plain_records(folder / files[n], side, n) for side, files in sides for n in files]
    for _, records in groupby(heapq.merge(*streams, key=itemgetter(0)), itemgetter(0)):
        for _, side, name, value in records:
            side[name] = value
        first(inputs, outputs)
        second(inputs, outputs)


def by_handler(folder: Path, rules: list[str]) -> None:
    (folder / "rules.txt").write_text("\n".join(rules))
    with suppress(AssertionError):
        handler = MetamorphicTestingHandler(INPUTS, OUTPUTS)
        handler.run_test_case("run", folder, folder, None, folder / "rules.txt")


def by_workflow(folder: Path, rules: list[str], table: str = "") -> None:
    """The library call of the workflow's job, which also writes the result tables."""
    ports: dict[str, Any] = {
        side: {name: str(folder / file) for name, file in files.items()}
        for side, files in (("inputs", INPUTS), ("outputs", OUTPUTS))
    }
    config = SimulationConfig(**({"table": str(folder / table)} if table else ports), rules=rules)
    check_runs(load_runs(config, folder), spill=folder / "results").save(folder / "results")


def by_functions(folder: Path, *functions: Callable[..., None]) -> None:
    relations = {str(number): function for number, function in enumerate(functions)}
    MetamorphicTestingHandler(
        INPUTS, OUTPUTS, in_path_prefix=folder, out_path_prefix=folder, relations=relations
    ).run()


def cpu_seconds(function: Callable[..., None], *arguments: Any) -> float:
    """The best of three."""
    spent = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments)
        spent.append(time.process_time() - start)
    return min(spent)


def speed(root: Path, rows: int) -> None:
    shared = write_run(root / "shared", rows, True, CLOCK)
    distinct = write_run(root / "distinct", rows, False, CLOCK)
    seconds = write_run(root / "seconds", rows, False, "0")
    text = write_run(root / "text", rows, False, CLOCK, text=True)
    plain = {run: cpu_seconds(plain_replay, run) for run in (shared, distinct, seconds, text)}
    cases: list[tuple[Any, ...]] = [
        ("Rules, shared times", by_handler, shared, RULES),
        ("Rules, distinct times", by_handler, distinct, RULES),
        ("Rules, times in seconds", by_handler, seconds, RULES),
        ("Rules, one text port", by_handler, text, TEXT),
        ("Timed rules", by_handler, distinct, TIMED),
        ("Workflow job", by_workflow, distinct, RULES),
        ("Workflow job, a quarter of the steps broken", by_workflow, distinct, OFTEN_BROKEN),
        ("Workflow job, CSV table", by_workflow, shared, RULES, "run.csv"),
        ("Workflow job, Parquet table", by_workflow, shared, RULES, "run.parquet"),
        ("Functions, shared times", by_functions, shared, first, second),
        ("Functions, distinct times", by_functions, distinct, first, second),
        ("Functions on port objects", by_functions, distinct, first_on_ports, second_on_ports),
        ("Functions that never fire", by_functions, distinct, never_fires, never_fires),
    ]
    print(f"| {rows:,} rows | Rows/s | Steps/s | Plain replay, rows/s | Ratio |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for label, function, run, *arguments in cases:
        spent = cpu_seconds(function, run, *arguments)
        rates = rows / spent, (rows / 4 if run == shared else rows) / spent, rows / plain[run]
        cells = " | ".join(f"{round(rate, -3):,.0f}" for rate in rates)
        print(f"| {label} | {cells} | {plain[run] / spent:.1f} |", flush=True)


def memory(root: Path, rows: int) -> None:
    """Each case has a process of its own. Linux's VmHWM, unlike getrusage, forgets the parent."""
    shared = write_run(root / "long-shared", rows, True, CLOCK)
    distinct = write_run(root / "long-distinct", rows, False, CLOCK)
    cases = [
        ("Rules, shared times", shared, "by_handler(run, RULES)"),
        ("Rules, distinct times", distinct, "by_handler(run, RULES)"),
        ("Timed rules", distinct, "by_handler(run, TIMED)"),
        ("Workflow job, a quarter of the steps broken", distinct, "by_workflow(run, OFTEN_BROKEN)"),
        ("Workflow job, CSV table", shared, "by_workflow(run, RULES, 'run.csv')"),
        ("Workflow job, Parquet table", shared, "by_workflow(run, RULES, 'run.parquet')"),
        ("Functions, distinct times", distinct, "by_functions(run, first, second)"),
    ]
    print(f"\n| {rows:,} rows | Peak memory (MB) | CPU seconds, with imports |")
    print("| --- | ---: | ---: |")
    for label, run, call in cases:
        code = (
            f"from benchmarks.traces import *; run = Path({str(run)!r}); {call}; "
            "peak = Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0]; "
            "print(f'{int(peak) * 1024 / 1e6:.0f} | {time.process_time():.1f}')"
        )
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
        print(f"| {label} | {done.stdout.decode().strip()} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twenty-fifth of the rows")
    parser.add_argument("--only", choices=["speed", "memory"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        for measure, size in ((speed, 10**6), (memory, 10**7)):
            if options.only in (None, measure.__name__):
                measure(Path(scratch), size // 25 if options.quick else size)
