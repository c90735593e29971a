"""Column evaluation against a replay that looks at one moment at a time, in plain Python."""

import operator

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mutamorph.stages.traces import ports
from mutamorph.stages.traces.outcomes import UNDECIDED
from mutamorph.stages.traces.replay import replay
from mutamorph.stages.traces.trace import Trace
from mutamorph.stages.traces.values import parse_values
from mutamorph.stages.traces.views import Cursor
from tests.traces.helpers import broken_at, check

NAMES = ["in:a", "in:a1", "out:b"]
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@pytest.fixture(autouse=True, scope="module")
def tiny_blocks():
    """So that short traces cross the borders between blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ports.blocks, "__defaults__", (5,))
        patch.setattr(ports, "BLOCK", 3)
        patch.setattr("mutamorph.stages.traces.evaluate._BLOCK", 4)
        patch.setattr("mutamorph.stages.traces.replay._VALUES_PER_BLOCK", 10)
        yield


def runs(values, first=()):
    records = st.lists(st.tuples(st.integers(0, 24), st.sampled_from(values)), min_size=1)
    ordered = records.map(lambda found: sorted([*first, *found], key=lambda record: record[0]))
    return st.fixed_dictionaries(dict.fromkeys(NAMES, ordered))


def as_trace(run):
    def port(records):
        numbers, texts = parse_values(pa.array([str(value) for _, value in records]))
        times = np.array([time * 10**9 for time, _ in records])
        return ports.Port(times, numbers, texts and pa.chunked_array([texts])).latest()

    return Trace({name: port(records) for name, records in run.items()}, holds=NAMES)


def states(run):
    """The values after each step."""
    state, after = dict.fromkeys(NAMES), {}
    for step in sorted({time for records in run.values() for time, _ in records}):
        for name, records in run.items():
            for time, value in records:
                if time == step:
                    state[name] = value
        after[step] = dict(state)
    return after


# An expression is its text, and a function of the states so far. None stands for unknown.
def lookup(name, back):
    text = f"{'prev(' * back}{name}{')' * back}"
    return text, lambda past: past[-1 - back][name] if back < len(past) else None


def combine(table):
    def build(symbol, left, right):
        def value(past):
            x, y = left[1](past), right[1](past)
            return None if x is None or y is None else table[symbol](x, y)

        return f"({left[0]} {symbol} {right[0]})", value

    return lambda left, right: st.builds(build, st.sampled_from(sorted(table)), left, right)


def connect(word, left, right):
    def value(past):
        found, settling = [left[1](past), right[1](past)], word == "or"
        return settling if settling in found else None if None in found else not settling

    return f"({left[0]} {word} {right[0]})", value


def negate(side):
    return f"(not {side[0]})", lambda past: {True: False, False: True}.get(side[1](past))


lookups = st.builds(lookup, st.sampled_from(NAMES), st.sampled_from([0, 0, 0, 1, 2]))
constants = st.sampled_from([0, 1, 0.5]).map(lambda number: (str(number), lambda _: number))
terms = lookups | combine(ARITHMETIC)(lookups, lookups | constants)
comparisons = combine(COMPARISONS)(terms, constants | lookups)
connected = st.builds(connect, st.sampled_from(["and", "or"]), comparisons, comparisons)
sides = comparisons | connected | connected.map(negate)
durations = st.sampled_from([0, 0, 1, 2, 5])


def judge_plainly(run, condition, consequence, lasted, within, lasting):
    """All times are whole seconds, so a look at every half second misses nothing."""
    after = states(run)
    first, end = min(after), max(after)

    def at(side, time):
        return side[1]([state for step, state in after.items() if step <= time])

    def halves(start, stop):
        return [half / 2 for half in range(int(2 * start), int(2 * stop))]

    def has_lasted(time):
        window = halves(time - lasted, time)
        return time - lasted >= first and all(at(condition, moment) for moment in window)

    def met(time, unknown, future):
        def holds(moment):
            if moment > end:
                return future
            return unknown if (value := at(consequence, moment)) is None else value

        starts = halves(time, time + within + 0.5)
        return any(all(map(holds, halves(s, s + (lasting or 0.5)))) for s in starts)

    broken, undecided = [], []
    for time in range(first, end + 1):
        fires = time in after and at(condition, time)
        if lasted:
            comes_of_age = not (time - lasted > first and at(condition, time - lasted - 0.5))
            fires = has_lasted(time) and (comes_of_age or bool(fires))
        if fires and not met(time, unknown=not within, future=True):
            broken.append(time)
        elif fires is not False and not met(time, unknown=False, future=False):
            undecided.append(time)
    return broken, undecided


@settings(max_examples=400, phases=[Phase.generate])
@given(runs([0, 1, 1, 0.5, -1]), sides, sides, durations, durations, durations)
def test_rules_agree_with_a_plain_replay(run, condition, consequence, lasted, within, lasting):
    text = f"{condition[0]} for {lasted} s -> {consequence[0]} within {within} s for {lasting} s"
    outcome = check(text, as_trace(run))
    broken, undecided = judge_plainly(run, condition, consequence, lasted, within, lasting)
    assert broken_at(outcome) == broken
    start = [*states(run), 99, 99][2 if "prev(prev" in text else "prev" in text]
    expected = [time for time in undecided if time >= start]
    assert list(outcome.times[:][outcome.status == UNDECIDED] / 1e9) == expected


@pytest.mark.parametrize(
    "text",
    [
        "in:a != 'off' and in:a > 0 or out:b == in:a1",
        "0 <= in:a < out:b",
        "out:b in (1, 'on') or in:a % 2 == 1",
        "(in:a if out:b == 'on' else in:a1) == 'off'",
        "max(in:a + 0, 1) // 2 + abs(in:a1) ** 2 >= round(out:b) - int(in:a)",
    ],
)
@settings(max_examples=15)
@given(runs([0.0, 1.0, -1.5, 2.5, "on", "off"], first=[(-1, 0.0)]))
def test_rules_on_text_agree_with_python(text, run):
    def holds(state):
        names = {name.replace(":", "_"): value for name, value in state.items()}
        try:
            return eval(text.replace(":", "_"), names)
        except (TypeError, ValueError):
            return False

    expected = [step for step, state in states(run).items() if not holds(state)]
    assert broken_at(check(text, as_trace(run))) == expected


@given(runs([0.0, -1.5, "on"]))
def test_functions_see_the_states_of_a_plain_replay(run):
    seen = []

    def record(inputs, outputs):
        seen.append({"in:a": inputs["a"], "in:a1": inputs["a1"], "out:b": outputs["b"]})

    replay(Cursor(as_trace(run)), {"record": record})
    assert seen == list(states(run).values())
