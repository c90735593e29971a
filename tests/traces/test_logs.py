"""One run, saved in the ways that tools save one."""

import numpy as np
import pandas as pd
import pytest

from mutamorph import MutamorphError, check_traces
from tests.traces.helpers import write_ports

SECONDS = np.array([0, 1, 2.5, 4, 9])
RUN = pd.DataFrame({"a": [0, 1, 0, 0, 0], "b": [0, 0, 0, 1, 1]})
NOON = pd.Timestamp("2026-03-01 12:00:00")
DATES = NOON + pd.to_timedelta(SECONDS, "s")
EPOCH = int(NOON.timestamp())
RULES = ["in:a == 1 -> out:b == 1 within 2999 ms", "in:a == 1 -> out:b == 1 within 3 s"]


def saved(folder, times, heading="time", above="", below="", separator=","):
    rows = RUN.set_axis(list(times)).to_csv(header=False, sep=separator)
    text = separator.join([above + heading, "a", "b\n"]) + below + rows
    (folder / "run.csv").write_text(text, encoding="utf-8")
    return folder / "run.csv"


def dated(style, dates=DATES):
    return dates.strftime(style).str.replace(r"[.,]000000", "", regex=True)


def assert_same(found, origin=0):
    assert list(found.rules["verdict"]) == ["broken", "held"]
    assert list(found.violations["time"]) == [origin + 1]


@pytest.mark.parametrize(
    ("scale", "form", "options"),
    [
        (1000, {}, {"time_unit": "ms"}),
        (1000, {"heading": "Time (ms)"}, {}),
        (1000, {"heading": "Time [msec]", "above": "Rig;7;B\n\n", "separator": ";"}, {}),
        (1000, {"heading": "time_ms"}, {"time_unit": "ms"}),
        (10**6, {"heading": "t / µs"}, {"time": "t"}),
        (1000, {"heading": "Zeit [ms]"}, {"time": "Zeit [ms]"}),
        (1000, {"below": "ms,-,1/min\n"}, {}),
        (1000, {"below": "[ms],,\n"}, {}),
        (1, {"below": ",V,A\n"}, {}),
        (1 / 60, {"below": "min,V,A\n"}, {}),
    ],
)
def test_units(tmp_path, scale, form, options):
    file = saved(tmp_path, SECONDS * scale, **form)
    assert_same(check_traces(file, RULES, **options))
    if "above" not in form:
        assert_same(check_traces(pd.read_csv(file), RULES, **options))


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (DATES.as_unit("ms").astype("int64"), {}),
        (DATES.as_unit("ns").astype("int64"), {}),
        (DATES.as_unit("ms").astype("int64") + 0.0, {"time_unit": "ms"}),
        (dated("%d.%m.%Y %H:%M:%S,%f"), {}),
        (dated("%d.%m.%y, %H:%M:%S.%f"), {}),
        (dated("%Y/%m/%d %H:%M:%S.%f"), {}),
        (dated("%d %b %Y %H:%M:%S.%f"), {}),
        (dated("%d-%b-%Y %H:%M:%S.%f"), {}),
        (dated("%Y-%m-%d %H:%M:%S,%f"), {}),
        (dated("%Y-%m-%dT%H:%M:%S.%f+01:00", DATES + pd.Timedelta("1h")), {}),
        (dated("%m/%d/%Y %I:%M:%S.%f %p"), {"time_format": "%m/%d/%Y %I:%M:%S %p"}),
        (DATES.strftime("%d/%m/%Y %H:%M:%S.%f"), {"time_format": "%d/%m/%Y %H:%M:%S.%f"}),
    ],
)
def test_dates(tmp_path, times, options):
    assert_same(check_traces(saved(tmp_path, times), RULES, **options), EPOCH)


@pytest.mark.parametrize("style", ["%m/%d/%Y %I:%M:%S.%f\u202f%p", "%d/%m/%Y %H:%M:%S.%f"])
def test_a_day_above_12_tells_the_order(tmp_path, style):
    file = saved(tmp_path, dated(style, DATES + pd.Timedelta(days=20, hours=3)))
    assert_same(check_traces(file, RULES), EPOCH + 20 * 86400 + 3 * 3600)


def test_dates_are_shown_as_dates_and_seconds_of_the_day_stay_seconds(tmp_path):
    with pytest.raises(AssertionError, match="first at 2026-03-01 12:00:01: "):
        check_traces(RUN.set_axis(DATES), RULES).check()
    assert_same(check_traces(saved(tmp_path, 43200 + SECONDS), RULES), 43200)


def test_an_index_of_times_and_port_files_in_a_unit(tmp_path):
    assert_same(check_traces(RUN.set_axis(DATES), RULES), EPOCH)
    assert_same(check_traces(RUN.set_axis(pd.Index(SECONDS, name="time")), "\n".join(RULES)))
    files = write_ports(tmp_path, a="0 0|1000 1|2500 0", b="0 0|4000 1")
    assert_same(check_traces({"in:a": files["a"], "out:b": files["b"]}, RULES, time_unit="ms"))


@pytest.mark.parametrize(
    ("times", "form", "options", "message"),
    [
        (dated("%m/%d/%Y %I:%M:%S %p"), {}, {}, "line 2: .* is ambiguous.*Set `time_format`"),
        (dated("%d.%m.%Y %H:%M:%S"), {}, {"time_format": "%Y"}, "line 2: .* does not fit"),
        (dated("%d.%m.%Y %H:%M:%S"), {}, {"time_format": "%Q"}, "cannot be used"),
        (["01.03.2026"] * 4 + ["30.02.2026"], {}, {}, "line 6: .* no date like the others"),
        (SECONDS, {"heading": "time (ms)"}, {"time_unit": "s"}, "in 'ms', which is not the"),
        (SECONDS, {"heading": "time (ticks)"}, {}, "in 'ticks', which is no known unit"),
        (SECONDS, {"below": "days,V,A\n"}, {}, "in 'days', which is no known unit"),
        (46082.5 + np.arange(5) / 2880, {}, {}, "a spreadsheet's count of days"),
        (dated("%b %d, %Y %H:%M"), {}, {}, "unknown style. Set `time_format`"),
        (["n/a", 1, 2, 3, 4], {}, {"time_unit": "s"}, "line 2: 'n/a' is not a time"),
        (SECONDS * 1e9 + 1e12, {}, {}, "out of range. Set `time_unit`"),
        (SECONDS, {}, {"time_unit": "weeks"}, "time_unit: should be"),
    ],
)
def test_unclear_times_are_refused_with_the_cause(tmp_path, times, form, options, message):
    with pytest.raises(MutamorphError, match=message):
        check_traces(saved(tmp_path, times, **form), RULES, **options)


def sampled(period, start=0, gain=1):
    time = np.arange(0, 60, period)
    return pd.DataFrame({"time": start + time, "y": gain * np.sin(time / 5), "on": time >= 21})


def test_runs_are_aligned_and_interpolated():
    rules = ["isclose(followup.out:y, source.out:y, 0.01)", "followup.out:on == source.out:on"]

    def verdicts(followup, **options):
        found = check_traces(sampled(0.25), rules, followup=followup, **options)
        return list(found.rules["verdict"])

    later = sampled(0.75, start=1000)
    assert verdicts(later, align=True) == ["broken", "held"]
    assert verdicts(later, align=True, interpolate=True) == ["held", "held"]
    assert verdicts(sampled(0.75, gain=1.05), interpolate=True) == ["broken", "held"]
    assert verdicts(later[:20], align=True, interpolate=True) == ["undecided", "undecided"]
