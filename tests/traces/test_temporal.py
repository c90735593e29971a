"""Random nested formulas against their definitions, tick by tick, and against RTAMT."""

import sys
import typing
from functools import cache
from math import gcd, inf

import numpy as np
import pandas as pd
import pytest

from mutamorph import MutamorphError, check_traces
from mutamorph.stages.traces.outcomes import BROKEN, UNDECIDED
from mutamorph.stages.traces.ports import Port
from mutamorph.stages.traces.trace import Trace
from tests.traces.helpers import check

FUTURE, PAST = ("always", "eventually", "until"), ("historically", "once", "since")


def random_formula(random, depth):
    """Thresholds lie between the signals' whole values, so no margin is 0."""
    if depth == 0:
        return random.choice(["<", ">"]), random.choice(["x", "y"]), random.integers(-3, 3) + 0.5
    kind = random.choice(["not", "and", "or", "->", *FUTURE, *PAST])
    count = 2 if kind in ("and", "or", "->", "until", "since") else 1
    parts = [random_formula(random, random.integers(depth // 2, depth)) for _ in range(count)]
    bounds = sorted(random.integers(0, 6, 2)) if kind in FUTURE + PAST else ()
    return kind, *parts, *bounds


def spell(formula, for_rtamt=False):
    kind, *rest = formula
    if kind in "<>":
        return f"({'' if for_rtamt else 'out:'}{rest[0]} {kind} {rest[1]})".replace(" -", " 0-")
    parts = [spell(part, for_rtamt) for part in rest if isinstance(part, tuple)]
    if kind in FUTURE + PAST:
        if not for_rtamt:
            return f"{kind}({', '.join(parts)}, {rest[-2]}, {1000 * rest[-1]} ms)"
        kind += f"[{rest[-2]},{rest[-1]}]"
    return f"({kind} {parts[0]})" if len(parts) == 1 else f"({parts[0]} {kind} {parts[1]})"


def bounds_in(formula):
    return [
        n
        for part in formula[1:]
        for n in (
            bounds_in(part)
            if isinstance(part, tuple)
            else [part]
            if isinstance(part, np.integer)
            else []
        )
    ]


def reach(formula):
    inner = max((reach(part) for part in formula if isinstance(part, tuple)), default=0)
    return inner + (formula[-1] if formula[0] in FUTURE else 0)


def by_definition(records, tick, end):
    """The least and the most that a margin can be, whatever follows the trace."""

    def low(pairs):
        return tuple(map(min, zip((inf, inf), *pairs, strict=True)))

    def high(pairs):
        return tuple(map(max, zip((-inf, -inf), *pairs, strict=True)))

    @cache
    def margin(formula, t):
        kind, *rest = formula
        if t > end:
            return -inf, inf
        if kind in "<>":
            value = [value for time, value in records[rest[0]] if time <= t][-1]
            return (value - rest[1] if kind == ">" else rest[1] - value,) * 2
        if kind == "not":
            return tuple(-bound for bound in reversed(margin(rest[0], t)))
        if kind == "->":
            return margin(("or", ("not", rest[0]), rest[1]), t)
        if kind in ("and", "or"):
            return (low if kind == "and" else high)(margin(part, t) for part in rest)
        way = 1 if kind in FUTURE else -1
        window = [t + way * d for d in range(rest[-2], rest[-1] + 1, tick) if t + way * d >= 0]
        if kind in ("until", "since"):
            return high(
                low([margin(rest[1], s), *(margin(rest[0], r) for r in range(t, s, way * tick))])
                for s in window
            )
        return (low if kind in ("always", "historically") else high)(
            margin(rest[0], s) for s in window
        )

    return margin


def random_case(seed, is_regular):
    random = np.random.default_rng(seed)
    records = {}
    for name in "xy":
        times = range(30) if is_regular else [0, *np.flatnonzero(random.random(40) < 0.25) + 1]
        records[name] = [(int(time), float(random.integers(-3, 4))) for time in times]
    ports = {
        f"out:{name}": Port(np.array([t for t, _ in rows]) * 10**9, np.array([v for _, v in rows]))
        for name, rows in records.items()
    }
    return records, Trace(ports, holds=["x", "y"]), random_formula(random, random.integers(1, 5))


@pytest.mark.parametrize("is_regular", [True, False])
def test_verdicts_and_margins_equal_the_definitions(is_regular, monkeypatch):
    monkeypatch.setattr("mutamorph.stages.traces.evaluate._BLOCK", 16)
    verdicts = set()
    for seed in range(250):
        records, trace, formula = random_case(seed, is_regular)
        steps = (trace.steps // 10**9).tolist()
        margin = by_definition(records, gcd(*steps, *bounds_in(formula)), steps[-1])
        outcome = check(spell(formula), trace)
        times = (outcome.times // 10**9).tolist()
        least, most = np.array([margin(formula, time) for time in times]).T
        expected = np.where(least > 0, least, np.where(most < 0, most, np.nan))
        np.testing.assert_array_equal(outcome.margins, expected, spell(formula))
        assert list(outcome.status == BROKEN) == list(most < 0)
        assert list(outcome.status == UNDECIDED) == list(np.isnan(expected))
        assert set(steps) <= set(times)
        if not reach(formula) and not any(word in spell(formula) for word in FUTURE):
            # No violation of a rule on the past hides between two steps.
            ticks = range(0, steps[-1] + 1, gcd(*steps, *bounds_in(formula)))
            assert bool(outcome.violations) == any(margin(formula, t)[1] < 0 for t in ticks)
        verdicts.add(outcome.verdict)
    assert {"broken", "held", "undecided"} <= verdicts


def test_margins_equal_rtamts_wherever_the_trace_holds_the_whole_window(monkeypatch):
    monkeypatch.setitem(sys.modules, "typing.io", typing)  # Its parser imports that former module.
    rtamt = pytest.importorskip("rtamt")
    for seed in range(1000, 1150):
        records, trace, formula = random_case(seed, is_regular=True)
        monitor = rtamt.StlDiscreteTimeOfflineSpecification()
        for name in "xy":
            monitor.declare_var(name, "float")
        monitor.spec = spell(formula, for_rtamt=True)
        monitor.parse()
        signals = {name: [value for _, value in rows] for name, rows in records.items()}
        expected = [margin for _, margin in monitor.evaluate({"time": list(range(30)), **signals})]
        whole = 30 - reach(formula)
        assert list(check(spell(formula), trace).margins[:whole]) == expected[:whole], monitor.spec


RUN = pd.DataFrame(
    {"time": [0, 1, 2, 3, 4, 5], "a": [0, 1, 1, 0, 0, 0], "x": [0, 2, 6, 9, 9, 4], "m": [*"ppqqpp"]}
)


@pytest.mark.parametrize(
    ("rule", "broken", "margin", "when"),
    [
        ("out:x < 10", [], 1, 3),
        ("out:x <= 9", [], 0, 3),
        ("out:x < 9", [3, 4], 0, 3),
        ("in:a == 1 -> out:x < 1", [1, 2], -5, 2),
        ("in:a -> out:x > 7 within 1 s", [1], -1, 1),
        ("always(out:x < 8, 0, 2 s)", [1, 2, 3, 4], -1, 4),
        ("eventually(out:x > 8)", [5], -4, 5),
        ("always(rose(in:a) -> eventually(out:x > 7, 0, 1))", [0, 1], -1, 1),
        ("until(out:x < 7, out:x > 8, 0, 3)", [], 1, 0),
        ("out:x - prev(out:x, 2 s) < 6.5", [3], -0.5, 3),
        ("rate(out:x) < 3.5", [2], -0.5, 2),
        ("rate(out:x, 2 s) > -2", [5], -0.5, 5),
        ("mean(out:x, 2 s) < 8", [5], -1, 5),
        ("sqrt(out:x) + floor(cos(pi)) <= hypot(0, 2.5)", [], 0.5, 3),
        ("prev(out:m, 2 s) == 'p'", [4, 5], -inf, 4),
        ("historically(out:x >= prev(out:x), 0, 9)", [5], -5, 5),
        ("always(out:m > 0, 0, 1)", [0, 1, 2, 3, 4, 5], -inf, 5),
    ],
)
def test_worked_examples(rule, broken, margin, when):
    found = check_traces(RUN, [rule])
    (row,) = found.rules.itertuples()
    assert list(found.violations["time"]) == broken
    assert (row.margin, row.margin_time) == (pytest.approx(margin), when)
    assert (row.margin < 0) == bool(broken)


def test_a_violation_shows_its_worst_values():
    found = check_traces(RUN, ["out:x < 5"])
    assert found.intervals[["start", "worst", "margin", "values"]].to_numpy().tolist() == [
        [2, 3, -4, "out:x = 9"]
    ]
    assert "worst at 3 s, with out:x = 9" in repr(found)


def test_sparse_logs_are_judged_between_their_records():
    log = pd.DataFrame({"time": [0, 10, 100], "a": [0, 1, 0], "x": [1.0, 3.0, 3.0]})
    found = check_traces(
        log, ["historically(in:a, 0, 5) -> out:x < 2", "once(rose(in:a), 0, 5) -> time <= 15"]
    )
    assert found.violations[["time"]].to_numpy().tolist() == [[15]]
    # x was 1 for 10 s and 3 for 90 s.
    assert check_traces(log, ["mean(out:x, 100 s) < 3"]).rules["margin"][0] == pytest.approx(0.2)


def test_a_mean_equals_a_rolling_one_and_is_exact_on_a_constant():
    values = np.append(np.random.default_rng(0).normal(1e6, 1, 5000), np.full(50, 0.1))
    trace = Trace({"out:x": Port(np.arange(5050) * 10**8, values)})
    expected = pd.Series(values).rolling(20).mean().shift()
    np.testing.assert_allclose(check("mean(out:x, 2 s) > 0", trace).margins, expected, 1e-12, 1e-6)
    assert not check("time > 503 -> mean(out:x, 2 s) == 0.1", trace).violations


@pytest.mark.parametrize(
    "rule",
    [
        "changed(" * 60 + "out:x" + ")" * 60 + " or 1",
        "changed(prev(" * 30 + "once(out:x, 0, 1)" + "))" * 30 + " or 1",
        "0 <= (" * 40 + "out:x" + ") <= 99" * 40,
        "(" * 40 + "out:x > -1" + ") in (0, 1)" * 40,
        "once(" * 100 + "out:x > -1" + ", 0, 1)" * 100,
    ],
    ids=["changed", "timed", "chained", "in", "once"],
)
def test_deep_rules_take_no_exponential_time(rule):
    assert list(check_traces(RUN, [rule]).rules["verdict"]) == ["held"]


def test_an_implication_inside_always_must_fire():
    with pytest.raises(AssertionError, match="rules that fired: measured none"):
        check_traces(RUN, ["always(in:a > 7 -> out:x < 0, 0, 2)"]).check()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("eventually(out:x, 5)", "takes both bounds"),
        ("until(in:a, out:x, 5, 2)", r"lower first: until\(A, B, 0, 5\)"),
        ("once(out:x, -1, 2)", "a number from 0 up"),
        ("once(out:x, 0, in:a)", "a number from 0 up"),
        ("mean(out:x, 0)", "above 0"),
        ("always(in:a -> out:x within 2 s, 0, 9)", r"write eventually\(B, 0, 2\)"),
        ("always(out:x, 0, 1e12)", "over 30 years"),
        ("always(out:x, 0, 1", "bracket is not closed"),
    ],
)
def test_bad_operators(rule, message):
    with pytest.raises(MutamorphError, match=message):
        check_traces(RUN, [rule])
