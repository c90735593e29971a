"""Nested temporal rules beside RTAMT and Reelay, and the time of the whole `check` command."""

import argparse
import logging
import resource
import subprocess
import sys
import time
import typing
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import reelay
import yaml

from mutamorph import check_traces

sys.modules["typing.io"] = typing  # RTAMT's parser imports that former module.
rtamt = import_module("rtamt")
# Ours, RTAMT's and Reelay's spelling. Reelay only looks back.
PAST = [
    (
        "out:x > 0.9 -> once(historically(out:y > -0.5, 0, 3), 0, {w})",
        "(x > 0.9) -> (once[0,{w}] (historically[0,3] (y > -0.5)))",
        "{{x > 0.9}} -> once[0:{w}](historically[0:3]{{y > -0.5}})",
    ),
    (
        "historically(since(out:x > -1.1, out:y > -0.9, 1, {w}) or out:x < 0, 0, 5)",
        "historically[0,5] (((x > -1.1) since[1,{w}] (y > -0.9)) or (x < 0))",
        "historically[0:5](({{x > -1.1}} since[1:{w}] {{y > -0.9}}) or {{x < 0}})",
    ),
]
FUTURE = [
    (
        "always(out:x > 0.9 -> eventually(out:y > -0.5, 2, {w}), 0, 5)",
        "always[0,5] ((x > 0.9) -> (eventually[2,{w}] (y > -0.5)))",
    ),
]
WIDTH = 10


def make_run(rows: int) -> pd.DataFrame:
    """Two noisy waves, sampled once a second."""
    random, times = np.random.default_rng(0), np.arange(rows)
    x, y = (np.sin(times / period) + random.normal(0, 0.1, rows) for period in (7, 11))
    return pd.DataFrame({"time": times, "x": x.round(4) + 5e-5, "y": y.round(4) + 5e-5})


def ours(run: pd.DataFrame | Path, rules: list[Any], width: int = WIDTH) -> list[int]:
    found = check_traces(run, [rule[0].format(w=width) for rule in rules])
    return list(found.rules["violations"])


def by_rtamt(run: pd.DataFrame, rules: list[Any]) -> list[int]:
    signals, broken = run.to_dict("list"), []
    for rule in rules:
        monitor = rtamt.StlDiscreteTimeOfflineSpecification()
        for name in "xy":
            monitor.declare_var(name, "float")
        monitor.spec = rule[1].format(w=WIDTH)
        monitor.parse()
        broken.append(sum(margin < 0 for _, margin in monitor.evaluate(signals)))
    return broken


def by_reelay(run: pd.DataFrame, rules: list[Any]) -> list[int]:
    """With Boolean semantics, which is its fastest and gives no margins."""
    updates = [
        reelay.discrete_timed_monitor(rule[2].format(w=WIDTH), "boolean", condense=False).update
        for rule in rules
    ]
    broken = [0] * len(rules)
    for x, y in zip(run["x"].tolist(), run["y"].tolist(), strict=True):
        row = {"x": x, "y": y}
        for place, update in enumerate(updates):
            broken[place] += not update(row)["value"]
    return broken


def timed(function: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[float, Any]:
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        spent.append(time.process_time() - start)
    return min(spent), result


def rivals(sizes: list[int], _folder: Path) -> None:
    print(
        "| Rows | Rules | mutamorph (s) | Rival | Rival (s) | Ratio | Violations: ours, rival's |"
    )
    print("| ---: | --- | ---: | --- | ---: | ---: | --- |")
    for rows in sizes:
        run = make_run(rows)
        for label, rules, name, rival in (
            ("2 on the past", PAST, "Reelay", by_reelay),
            ("2 on the past", PAST, "RTAMT", by_rtamt),
            ("1 on the future", FUTURE, "RTAMT", by_rtamt),
        ):
            (own, found), (other, theirs) = (
                timed(ours, run, rules, repeats=3),
                timed(rival, run, rules),
            )
            figures = f"{own:.3f} | {name} | {other:.2f} | {other / own:.1f} | {found}, {theirs}"
            print(f"| {rows:,} | {label} | {figures} |", flush=True)


def widths(sizes: list[int], _folder: Path) -> None:
    even = make_run(sizes[-1])
    uneven = even.assign(
        time=even["time"] + np.random.default_rng(1).integers(0, 500, len(even)) / 1000
    )
    print(f"\n| Window (s), {len(even):,} rows, 3 rules | Even times (s) | Uneven times (s) |")
    print("| ---: | ---: | ---: |")
    for width in (WIDTH, 1000, 100_000):
        spent = [timed(ours, run, PAST + FUTURE, width, repeats=2)[0] for run in (even, uneven)]
        print(f"| {width:,} | {spent[0]:.2f} | {spent[1]:.2f} |", flush=True)


def command(sizes: list[int], folder: Path) -> None:
    """Each run starts without results. The planted violations make it fail."""
    rules = [rule[0].format(w=WIDTH) for rule in PAST + FUTURE]
    run, spent = make_run(sizes[0]), []
    for attempt in range(3):
        (here := folder / str(attempt)).mkdir()
        run.to_csv(here / "run.csv", index=False, float_format="%.10g")
        config = {"simulations": {"rig": {"table": "run.csv", "rules": rules}}}
        (here / "mutamorph.yaml").write_text(yaml.safe_dump(config))
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        words = [sys.executable, "-m", "mutamorph", "run", "check"]
        printed = subprocess.run(words, cwd=here, capture_output=True, text=True).stderr
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert "is broken" in printed, printed
        spent.append((time.perf_counter() - start, sum(after[:2]) - sum(before[:2])))
    wall, cpu = np.min(spent, axis=0)
    print(f"\n`mutamorph run check` on {len(run):,} rows: {wall:.2f} s, and {cpu:.2f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 rows")
    parser.add_argument("--only", choices=["rivals", "widths", "command"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        for measure in (rivals, widths, command):
            if options.only in (None, measure.__name__):
                measure([20_000] if options.quick else [200_000, 2_000_000], Path(scratch))
