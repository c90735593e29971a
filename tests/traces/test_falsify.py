"""The search, and simulators that are functions or work on tables."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

from mutamorph import MutamorphError, check_traces, falsify
from tests.workflow import Project, stored_section

PLANT = """
def tank(inputs, gain):
    flow = inputs.set_index("time")["flow"].reindex(range(41)).ffill()
    return {"time": flow.index, "level": gain * flow.cumsum()}
"""
COMMAND = """
import csv, sys
gain, level, flow = float(sys.argv[3]), 0, 0
flows = {int(row["Time (ms)"]): float(row["flow"]) for row in csv.DictReader(open(sys.argv[1]))}
with open(sys.argv[2], "w") as file:
    print("time,level", file=file)
    for time in range(0, max(flows) + 1, 1000):
        flow = flows.get(time, flow)
        level += flow
        print(f"{time},{gain * level}", file=file)
"""
SEARCH = {"inputs": {"flow": [0, 1]}, "parameters": {"gain": [1, 2]}, "duration": 40, "budget": 150}
RULES = ["out:level < 72", "out:level == out:level", "out:level >= 0"]


def tank(inputs, gain):
    flow = inputs.set_index("time")["flow"].reindex(range(41)).ffill()
    return {"time": flow.index, "level": gain * flow.cumsum()}


def bowl(x, y, n=1):
    return {"time": [0], "distance": [np.hypot(x - 0.317, y + 4.21)]}


def test_a_violation_is_simplified_replays_and_fails_the_gate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = falsify(tank, RULES, **SEARCH)
    assert not list(tmp_path.iterdir())
    assert found.broken == RULES[0]
    assert (found.parameters, found.inputs.to_numpy().tolist()) == ({"gain": 2}, [[0, 1], [40, 1]])
    assert max(tank(found.inputs, **found.parameters)["level"]) == 72 - found.rules["margin"][0]
    with pytest.raises(AssertionError, match=r"search: measured a violation with gain = 2; flow"):
        found.check()
    found.save("saved")
    for trace in (found.trace, "saved/trace.csv"):
        assert list(check_traces(trace, RULES).violations["time"]) == list(found.violations["time"])
    with pytest.raises(MutamorphError, match="not empty"):
        found.save("saved")
    assert "Each run of the search" in found.report().read_text()


def test_a_narrow_fault_is_found_far_sooner_than_by_chance():
    # By chance, one run in 12,000 would hit it.
    ranges = {"x": (-5, 5), "y": (-5, 5)}
    for seed in range(3):
        found = falsify(bowl, ["out:distance > 0.05"], parameters=ranges, seed=seed)
        assert found.parameters == {"x": 0.3, "y": -4.2}


def test_the_budget_and_the_seed_are_kept():
    calls = []

    def counted(**parameters):
        calls.append(parameters)
        return bowl(**parameters)

    ranges = {"x": (1, 5), "y": (-5, 5), "n": (1, 9, 2)}
    first, again = (
        falsify(counted, "out:distance > 0.1", parameters=ranges, budget=40) for _ in "12"
    )
    assert len(calls) == 80
    assert {repr(call["n"]) for call in calls} <= set("13579")
    pd.testing.assert_frame_equal(first.runs, again.runs)
    assert first.broken is None
    assert first.rules["margin"][0] == first.runs["margin"].min()
    assert "no violation in 40 runs" in first.check()


def test_a_small_range_ends_the_search():
    found = falsify(bowl, ["out:distance > 0"], parameters={"x": (0, 1, 1), "y": (0, 2, 1)})
    assert len(found.runs) == 6


def test_a_search_without_evidence_is_no_pass():
    with pytest.raises(AssertionError, match="rules that fired in the search's run"):
        falsify(tank, ["in:flow > 5 -> out:level < 0"], **SEARCH | {"budget": 9}).check()

    def stops(inputs, gain):
        return pd.DataFrame(tank(inputs, gain))[: 41 if gain > 1.3 else 9]

    with pytest.raises(AssertionError, match=r"a port fell silent with gain = 1\."):
        falsify(stops, ["out:level < 999"], **SEARCH | {"budget": 9}).check()


def test_a_simulator_that_diverges_breaks_the_rule():
    def diverges(x):
        return {"time": [0, 1], "y": [0, np.nan if x > 0.7 else 0]}

    assert falsify(diverges, ["out:y < 1"], parameters={"x": (0, 1)}).parameters["x"] > 0.7


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (lambda x: 1 / 0, {}, r"With x = .*crashed: ZeroDivisionError"),
        (lambda x: [x], {}, "must return a DataFrame"),
        (bowl, {"parameters": {}}, "nothing would be varied"),
        (bowl, {"parameters": {"x": (2, 1)}}, "low below high"),
        (bowl, {"inputs": {"u": (0, 1)}}, "need a `duration`"),
        ([sys.executable, "{output_table}"], {}, r"never gets 'x'. Add \{param:x\}"),
    ],
)
def test_bad_searches(simulator, options, message):
    with pytest.raises(MutamorphError, match=message):
        falsify(simulator, ["out:y < 1"], **{"parameters": {"x": (0, 1)}, **options})


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("search"))
    files = {"plant.py": PLANT, "tank.py": COMMAND, "in.csv": "Time (ms);flow\n0;0,5\n40000;0,5\n"}
    for name, text in files.items():
        (project.folder / name).write_text(text)
    function = {"simulator": {"function": "plant.py:tank"}, "falsify": SEARCH, "rules": RULES}
    command = "tank.py {input_table} {output_table} {param:gain}"
    double = {"scale": {"flow": 2}, "rules": ["followup.out:level == 2 * source.out:level"]}
    tables = {
        "table": "in.csv",
        "simulator": {"command": command, "parameters": {"gain": 1}},
        "rules": ["out:level < 30"],
        "followups": {"double": double},
        "falsify": {"parameters": {"gain": [1, 2]}, "budget": 8},
    }
    project.configure({"simulations": {"function": function, "tables": tables}})
    project.printed = project.run("check", succeeds=False)
    return project


def test_the_call_gives_the_workflows_search(searched):
    found = falsify(tank, RULES, **SEARCH)
    pd.testing.assert_frame_equal(found.runs, searched.table("function/search"))
    for table in ("rules", "violations", "intervals"):
        pd.testing.assert_frame_equal(getattr(found, table), searched.table(f"function/{table}"))
    assert "function: the search: measured a violation with gain = 2; flow = 1" in searched.printed
    assert "simplest input" in stored_section("traces", searched.results / "function").findings[1]


def test_a_command_reads_and_writes_tables_in_their_unit(searched):
    rules = searched.table("tables/rules")
    assert list(rules["verdict"]) == ["held", "held", "broken"]
    assert (rules["margin"][0], rules["margin_time"][0]) == (9.5, 40)
    assert json.loads((searched.results / "tables/search/parameters.json").read_text()) == {
        "gain": 2
    }


def test_the_saved_files_replay(searched):
    names = ["function", "tables"]
    replays = [(searched.results / name / "search/replay.yaml").read_text() for name in names]
    before = [searched.table(f"{name}/violations")[["time", "values"]] for name in names]
    both = replays[0] + replays[1].removeprefix("simulations:\n")
    (searched.folder / "mutamorph.yaml").write_text(both)
    searched.run("check", succeeds=False)
    for name, expected in zip(names, before, strict=True):
        replayed = searched.table(f"{name}-replay/violations")
        pd.testing.assert_frame_equal(replayed[["time", "values"]], expected)
