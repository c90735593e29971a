"""Logs and rules that once passed without having been checked."""

import numpy as np
import pandas as pd
import pytest

from mutamorph import MutamorphError, check_traces
from tests.traces.helpers import write_ports

TIME = np.arange(600.0)
FULL = pd.DataFrame({"time": TIME, "load": np.sin(TIME / 9), "temp": 20 + TIME / 10})
UNEVEN = FULL.assign(time=np.cumsum(np.random.default_rng(0).exponential(1, 600)))
LIMIT, SAME = "out:temp < 70", "followup.out:temp <= source.out:temp"


def as_files(folder, frame):
    folder.mkdir()
    lines = {
        name: "|".join(f"{t} {v}" for t, v in frame[["time", name]].dropna().to_numpy())
        for name in frame.columns[1:]
    }
    return {f"out:{name}": file for name, file in write_ports(folder, **lines).items()}


def assert_silent(found, port):
    assert list(found.rules["verdict"]) == ["undecided"]
    with pytest.raises(AssertionError, match=rf"(?s){port} falls silent.*fell silent.*FAIL"):
        found.check()


@pytest.mark.parametrize("run", [FULL, UNEVEN], ids=["even", "uneven"])
@pytest.mark.parametrize("rows", [1, 3, 20, 590])
@pytest.mark.parametrize("in_files", [False, True])
def test_a_followup_that_ends_early_is_undecided(run, rows, in_files, tmp_path):
    source, cut = run, run[:rows]
    if in_files:
        source, cut = as_files(tmp_path / "a", source), as_files(tmp_path / "b", cut)
    assert_silent(check_traces(source, [SAME], followup=cut), "followup.out:temp")
    assert check_traces(source, [SAME], followup=cut, strict=True).rules["violations"][0] > 0
    assert check_traces(source, [SAME], followup=source).check()


@pytest.mark.parametrize("run", [FULL, UNEVEN], ids=["even", "uneven"])
@pytest.mark.parametrize("blank", [slice(301, None), slice(450, 598)], ids=["end", "middle"])
@pytest.mark.parametrize(
    "rule",
    [
        LIMIT,
        f"in:load > -2 -> {LIMIT} within 2 s",
        f"out:temp is not None -> {LIMIT}",
        "rose(out:temp > 70) -> in:load > 5",
        "out:temp > 70 for at least 3 s -> in:load > 5",
        f"always({LIMIT}, 0, 5)",
        "mean(out:temp, 5) < 70",
    ],
)
def test_a_column_that_goes_blank_is_undecided(run, blank, rule):
    log = run.assign(temp=run["temp"].where(run.index < 598, 20.5))
    assert check_traces(log, [rule]).rules["violations"][0] > 0
    log.loc[log.index[blank], "temp"] = None
    assert_silent(check_traces(log, [rule]), "out:temp")
    assert check_traces(log, ["in:load < 2"]).check()


def test_the_steps_before_a_silence_still_count():
    log = FULL.assign(temp=FULL["temp"].where(TIME <= 300))
    (rule,) = check_traces(log, [LIMIT]).rules.itertuples()
    assert (rule.tested, rule.silent, rule.margin) == (301, 299, 20)
    assert list(check_traces(log, [LIMIT], holds=["temp"]).rules["verdict"]) == ["held"]
    with pytest.raises(MutamorphError, match="holds: there is no port 'tmp'"):
        check_traces(log, [LIMIT], holds=["tmp"])


@pytest.mark.parametrize(
    "changes",
    [
        {0: 1},
        {0: 1, 50: 2, 100: 3, 150: 4, 200: 5},
        {10 * n: n % 2 for n in range(30)},
        {n * n: n for n in range(20)},
        {100 * (n // 15) + n % 15: n for n in range(60)},
        {20 * n: ["red", "green", "amber"][n % 3] for n in range(15)},
    ],
    ids=["constant", "stairs", "blinker", "uneven", "bursts", "modes"],
)
def test_a_port_that_logs_changes_keeps_its_value(changes):
    log = FULL.assign(state=pd.Series(changes))
    assert list(check_traces(log, ["out:state is not None"]).rules["verdict"]) == ["held"]


def test_a_slow_sensor_and_a_lost_sample_are_no_silence():
    log = FULL.assign(slow=FULL["temp"][::60], temp=FULL["temp"].drop([7, 8, 599]))
    assert list(check_traces(log, ["out:slow <= out:temp"]).rules["verdict"]) == ["held"]


def test_a_run_that_ended_takes_its_switches_along():
    source = FULL.assign(alarm=pd.Series({0: 0}))
    found = check_traces(source, ["followup.out:alarm == 0"], followup=source[:20])
    assert_silent(found, "followup.out:alarm")


def test_a_function_is_undecided_only_if_it_reads_the_silent_port():
    relations = {"temp": lambda i, o: o["temp"] < 70, "load": lambda i, o: o["load"] < 2}
    found = check_traces(FULL.assign(temp=FULL["temp"].where(TIME <= 300)), relations=relations)
    assert found.rules[["verdict", "silent"]].to_numpy().tolist() == [
        ["undecided", 299],
        ["held", 0],
    ]


def test_a_word_that_never_occurs_is_named():
    log = pd.DataFrame({"time": [0, 1], "mode": ["HEAT", "OFF"]})
    found = check_traces(log, ['out:mode != "HAET"', 'out:mode in ("HEAT", "OFF")'])
    assert list(found.rules["doubts"]) == ['out:mode is never "HAET", only "HEAT", "OFF"', ""]
    assert 'never "HAET"' in found.check()
    assert 'never "HAET"' in repr(found)


@pytest.mark.parametrize(
    "bug",
    [
        lambda i, o: {}.get("limit") > i["a"],
        lambda i, o: (o["b"], {}.get("config").limit),
        lambda i, o: (o["b"], {}.get("check")()),
        lambda i, o: (o["b"], int("NoneType")),
    ],
)
def test_a_users_own_bug_is_no_undecided_step(bug):
    log = pd.DataFrame({"time": [0, 1], "a": [0, 1], "b": [None, 1]})
    with pytest.raises(MutamorphError, match="'early' crashed at 0 s"):
        check_traces(log, relations={"early": lambda i, o: i["a"] == 1 or bug(i, o)})
    found = check_traces(log, relations={"sound": lambda i, o: o["b"] > 0})
    assert found.rules[["undecided", "tested"]].to_numpy().tolist() == [[1, 1]]


def test_a_readers_warning_is_repeated_by_the_gate():
    log = pd.DataFrame({"time": [0, 1, 1], "temp": [20, 99, 20]})
    assert "1 row(s) repeat the time above" in check_traces(log, [LIMIT]).check()
