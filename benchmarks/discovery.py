"""Measures relation discovery: `python -m benchmarks.discovery [PART ...] [--quick]`."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import discovery_faults, discovery_real, discovery_unseen
from benchmarks.discovery_functions import GROUPS
from benchmarks.discovery_oracle import count_failures, follows
from benchmarks.discovery_subjects import (
    DOMAINS,
    KNOWN,
    ON_COLUMNS,
    TRAPS,
    discover,
    formulas,
    program_for,
    program_of,
)
from mutamorph.stages.discover.constants import recognise

Rows = Iterator[list[Any]]


def speed(quick: bool) -> Rows:
    yield ["Sine", "Search", "CPU s", "Calls", "Relations"]
    for label, options in {"type 2_1_1_1_1": {"types": ["2_1_1_1_1"]}, "default types": {}}.items():
        for search in ("solve", "swarm"):
            runs = []
            for seed in range(1 if quick else 5):
                recognise.cache_clear()
                start = time.process_time()
                program = program_of("sin", search=search, **options)
                count = len(formulas(program, seed))
                runs.append((time.process_time() - start, program.calls, count))
            seconds, calls, counts = zip(*runs, strict=True)
            yield [label, search, f"{np.median(seconds):.2f}", f"{np.median(calls):,.0f}", counts]


def subjects(quick: bool) -> Rows:
    yield ["Subject", "CPU s", "Relations", "Known: found or implied", "Failing points", "Trap"]
    totals = np.zeros(5)
    for name in ["sin", "floor"] if quick else DOMAINS:
        start = time.process_time()
        found = formulas(program_of(name))
        seconds, domain = time.process_time() - start, DOMAINS[name]
        known = sum(follows(target, found, len(domain)) for target in KNOWN[name])
        function, pole = ON_COLUMNS.get(name) or getattr(np, name), 1e5 if name == "tan" else np.inf
        failing = sum(count_failures(item, function, domain, pole=pole) for item in found)
        trap = (
            ""
            if name not in TRAPS
            else "accepted"
            if follows(TRAPS[name], found, 1)
            else "rejected"
        )
        totals += seconds, len(found), known, len(KNOWN[name]), failing
        yield [name, f"{seconds:.2f}", len(found), f"{known} of {len(KNOWN[name])}", failing, trap]
    seconds, (count, known, wanted, failing) = totals[0], totals[1:].astype(int)
    yield ["all", f"{seconds:.1f}", count, f"{known} of {wanted}", failing, ""]


def seeds(quick: bool) -> Rows:
    yield ["Function", "Seeds", "Distinct outputs", "Relations"]
    curve = discovery_unseen.SHAPES["no relation"].curve
    names = ["sin"] if quick else ["sin", "cos", "tan", "exp", "log", "floor", "round", "hypot"]
    programs = {name: program_of(name) for name in names}
    for name, program in (programs | {"no relation": program_for(curve, [[-10, 10]])}).items():
        outputs = [tuple(formulas(program, seed)) for seed in range(2 if quick else 10)]
        yield [name, len(outputs), len(set(outputs)), len(outputs[0])]


def unseen(quick: bool) -> Rows:
    yield ["Shape", "Functions", "Every expected relation", "Relations", "False relations", "CPU s"]
    rng = np.random.default_rng(41)
    for name, shape in discovery_unseen.SHAPES.items():
        cases = [discovery_unseen.draw(shape, rng) for _ in range(1 if quick else 10)]
        start = time.process_time()
        results = [(case, discover(program_for(case.function, case.domain))) for case in cases]
        seconds = time.process_time() - start
        complete = sum(discovery_unseen.is_complete(shape, *result) for result in results)
        false = [
            count_failures(relation.relation, case.function, case.domain, pole=_pole(name, case))
            for case, relations in results
            for relation in relations
        ]
        yield [name, len(cases), complete, len(false), np.count_nonzero(false), f"{seconds:.1f}"]


def _pole(name: str, case: discovery_unseen.Case) -> float:
    spread = (
        abs(case.function(case.centre + 1 / case.rate) - case.function(case.centre))
        if name == "tangent"
        else np.inf
    )
    return 1e3 * spread


def faults(quick: bool) -> Rows:
    yield ["Series", "Relations", "Mutants", "Equivalent", "Killed", "Rate", "False alarms"]
    names = ["exp"] if quick else list(discovery_faults.DOMAINS)
    scores = {name: discovery_faults.score(name) for name in names}
    scores["all"] = discovery_faults.Score(*map(sum, zip(*scores.values(), strict=True)))
    for name, score in scores.items():
        rate = score.killed / (score.mutants - score.equivalent)
        yield [name, *score[:4], f"{rate:.0%}", score.false_alarms]


PARTS: dict[str, Callable[[bool], Rows]] = {
    part.__name__: part for part in (speed, subjects, seeds, unseen, faults)
} | {name: partial(discovery_real.rows, functions) for name, functions in GROUPS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="a run of seconds")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}. Choose from {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        print(f"\n## {name}\n")
        for number, row in enumerate(PARTS[name](options.quick)):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if number == 0:
                print("| --- " * len(row) + "|")


if __name__ == "__main__":
    main()
