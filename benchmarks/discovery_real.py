"""Discovery on real functions: true laws, faults caught, false alarms and time."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.discovery_faults import GeneratedTests, mutants
from benchmarks.discovery_functions import EXACT, FLOATS, Function
from benchmarks.discovery_oracle import holds_exactly
from mutamorph.core.usercode import InMemory
from mutamorph.stages.discover.result import Discovery
from mutamorph.stages.discover.settings import ProgramConfig
from mutamorph.stages.discover.steps import discover

_HEADINGS = ["CPU s", "Laws", "Two-input", "Equalities", "False", "Faults", "Caught", "Alarms"]


def discovered(function: Function, **settings: Any) -> Discovery:
    """From a file, so that the run's own faults are seeded into the source."""
    with tempfile.TemporaryDirectory() as folder:
        path, scope = Path(folder, "program.py"), dict(FLOATS)
        path.write_text(function.source())
        exec(compile(function.source(), path, "exec"), scope)
        given = {"domain": function.domain, "integers": function.integers} | settings
        return discover(ProgramConfig(function=InMemory.of(scope["program"]), **given), 0)


def measure(function: Function) -> list[float]:
    start = sum(os.times()[:4])
    found = discovered(function)
    seconds, table = sum(os.times()[:4]) - start, found.relations.frame
    equalities = [text for text in [*table["relation"], *table["general"]] if "Eq(" in text]
    exact = function.build(EXACT)
    true = [holds_exactly(text, exact, function.domain, function.integers) for text in equalities]
    tests = GeneratedTests(found)
    faulty = tests.faulty(function.build(FLOATS), list(mutants(function.source(), FLOATS)))
    alarm = function.other != "0" and tests.fail(function.build(FLOATS, function.other))
    two_inputs = (table["type"] == "two_sources").any()
    caught = sum(map(tests.fail, faulty))
    return [
        seconds,
        len(table),
        two_inputs,
        len(true),
        true.count(False),
        len(faulty),
        caught,
        alarm,
    ]


def rows(functions: list[Function], quick: bool) -> Iterator[list[Any]]:
    yield ["Function", *_HEADINGS]
    results = []
    for function in functions[:1] if quick else functions:
        results.append(measure(function))
        yield [function.name, f"{results[-1][0]:.2f}", *map(int, results[-1][1:])]
    (seconds, laws), totals = np.median(results, axis=0)[:2], np.sum(results, axis=0)
    most = max(row[1] for row in results)
    yield ["all", f"median {seconds:.2f}", f"median {laws:g}, most {most}", *map(int, totals[2:])]
