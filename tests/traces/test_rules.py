import pytest

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.traces.rules import parse_rules, read_rules
from tests.traces.helpers import broken_at, check, make_trace


@pytest.mark.parametrize(
    ("rule", "a", "b", "broken", "undecided"),
    [
        ("in:a == 1 -> out:b > 0", "0 0|1 1", "0 1|9 0", [9], 0),
        ("in:a->out:b", "0 0|1 1", "0 0", [1], 0),
        ("in:a == 1 -> out:b > 0", "0 1", "5 1", [], 1),
        ("in:a == 1 -> out:b is not None", "0 1", "5 1", [0], 0),
        ("in:a == 1 -> out:b == 1 within 200 ms", "0 0|0.1 1", "0 0|0.3 1", [], 0),
        ("in:a == 1 -> out:b == 1 within 2 s", "0 1", "5 1", [0], 0),
        ("in:a == 1 -> out:b == 1 within 2 s", "0 0|9 1", "0 0", [], 1),
        ("in:a == 1 -> out:b == 1 for at least 5 s", "0 1|1 0", "0 1|5 0", [], 0),
        ("in:a == 1 -> out:b == 1 for at least 5 s", "0 1|1 0", "0 1|4.999 0", [0], 0),
        ("in:a > 9 for at least 5 s -> out:b == 1", "0 10|8 0", "0 0", [5], 0),
        ("rose(in:a) -> out:b", "0 1|1 1|2 0|3 1", "0 0", [0, 3], 0),
        ("fell(in:a) -> out:b", "0 0|1 1|2 0|3 0", "0 0", [2], 0),
        ("changed(in:a) -> changed(out:b)", "0 x|1 y|2 z", "0 0|1 1", [2], 0),
        ("out:b - prev(out:b) <= 2 * (time - prev(time))", "0 0", "0 0|1 2|2 5", [2], 0),
        ("out:b == in:a-1", "0 3|1 4", "0 2", [1], 0),
        ("isclose(out:b, in:a * 3)", "0 0.1|1 0.11", "0 0.3", [1], 0),
        ("isclose(out:b, in:a, 0.5)", "0 0.5|1 0.6", "0 0", [1], 0),
        ("in:a == True -> out:b == 'a -> #b'  # note", "0 TRUE", "0 a -> #b|1 c", [1], 0),
        ("IN:A ≥ 1 AND in:a < 3 → out:b == “on”", "0 1", "0 on|1 off", [1], 0),
        ("in:a > 0 -> out:b == 1", "0 0|1 ERR", "0 1", [1], 0),
        ("in:a == 5 -> out:b == 1", "0 5 V", "0 1", [0], 0),
        ("in:a in (0, 'x') -> 'out:b' == 'a→b'", "0 x", "0 a→b|1 c", [1], 0),
        ("out:b < 9", "0 0", "0 1|1 nan", [1], 0),
    ],
)
def test_meaning(tmp_path, rule, a, b, broken, undecided):
    outcome = check(rule, make_trace(tmp_path, a, b))
    assert (broken_at(outcome), outcome.undecided) == (broken, undecided)


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("out:b[0] < out:b[-1]", [1, 2]),
        ("out:b[1] > 0", [2]),
        ("len(out:b) == 2", [2]),
        ("out:b == [1, 2]", [1, 2]),
        ("out:b == in:a", [1, 2]),
    ],
)
def test_items(tmp_path, rule, broken):
    trace = make_trace(tmp_path, "0 1.0  2", "0 1 2|1 4 3|2 5", multival=True)
    assert broken_at(check(rule, trace)) == broken


def test_a_stated_end_settles_a_deadline(tmp_path):
    trace = make_trace(tmp_path, "0 0|9 1", "0 0", end=11 * 10**9)
    assert broken_at(check("in:a == 1 -> out:b == 1 within 2 s", trace)) == [9]


def test_violations_have_values_and_merge_into_intervals(tmp_path):
    outcome = check("out:b > in:a", make_trace(tmp_path, "0 1", "0 2|1 0.5|2 0|4 2|6 off"))
    assert next(outcome.violation_rows())["values"].to_pylist() == [
        f"out:b = {value}, in:a = 1" for value in ("0.5", "0", "off")
    ]
    intervals = next(outcome.interval_rows()).to_pydict()
    assert (intervals["start"], intervals["end"], intervals["steps"]) == ([1, 6], [4, 6], [2, 1])
    assert "cannot be evaluated" in intervals["message"][1]


def test_a_condition_that_never_fires_is_no_pass(tmp_path):
    outcome = check("in:a == 7 -> out:b == 0", make_trace(tmp_path, "0 1", "0 0"))
    assert outcome.verdict == "never fired"


def test_trace_content_is_never_run(tmp_path):
    value = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert broken_at(check("out:b > 0", make_trace(tmp_path, "0 1", f"0 {value}"))) == [0]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("out:bb > 0", "no port 'out:bb'. Did you mean 'out:b'"),
        ("in:a = 1", "no expression"),
        ("in:a == 1 ->", "no expression"),
        ("in:a -> out:b -> in:a", "more than one '->'"),
        ("in:a within 2 s -> out:b", "no expression"),
        ("out:b within 2", "needs a unit"),
        ("out:b == on", "'on' is unknown"),
        ("out:b.real", "cannot hold 'out:b.real'"),
        ("__import__('os') or out:b", "no function '__import__'"),
        ("abs(in:a, 1)", "takes 1 argument"),
        ("1 < 2", "no port is read"),
        ("in:a" + " + 1" * 200, "nests over"),
    ],
)
def test_bad_rules_name_their_line(rule, message):
    with pytest.raises(MutamorphError, match=f"rules, line 2: .*{message}"):
        parse_rules(["# first", rule], ["in:a", "out:b"])


def test_rule_files(tmp_path, caplog):
    path = tmp_path / "rules.txt"
    path.write_bytes(b'\xef\xbb\xbf# Why\r\nin:a-1 > out:"b (C)"\r\n\r\nin:a-1>out:"b (C)"\r\n')
    (rule,) = read_rules(path, ["in:a", "in:a-1", "out:b (C)"])
    assert (rule.comment, rule.ports) == ("Why", ("in:a-1", "out:b (C)"))
    assert "line 4 repeats" in caplog.text
    path.write_text("# nothing yet\n")
    with pytest.raises(MutamorphError, match="holds no rule"):
        read_rules(path, ["in:a"])
