import subprocess
import sys

import pytest

from mutamorph import MetamorphicTestingHandler, MutamorphError, Visualizer
from tests.traces.helpers import broken_at, write_ports

INPUTS, OUTPUTS = {"a": "a.txt"}, {"b": "b.txt"}


@pytest.fixture
def folder(tmp_path):
    write_ports(tmp_path, a="00:00:01 0|00:00:02 1", b="00:00:01:500 0|00:00:02 1|00:00:09 0")
    return tmp_path


def documented(folder, **relations):
    prefixes = {"in_path_prefix": f"{folder}/", "out_path_prefix": folder}
    return MetamorphicTestingHandler(INPUTS, OUTPUTS, **prefixes, relations=relations)


def plain(inputs, outputs):
    if inputs["a"] == 1:
        assert 2 * outputs["b"] > 0, "no response"


def with_ports(inputs, outputs):
    if inputs["a"].curr_state == 1:
        assert outputs["b"].curr_state > 0, "no response"


@pytest.mark.parametrize("function", [plain, with_ports])
def test_both_interfaces_take_both_styles_and_check_the_last_record(folder, function):
    message = r"follows is broken at 1 step.*\n  at 9 s: in:a = 1, out:b = 0\. Line \d+: no resp"
    with pytest.raises(AssertionError, match=message):
        documented(folder, follows=function).run()
    handler = MetamorphicTestingHandler(input_filenames=INPUTS, output_filenames=OUTPUTS)
    with pytest.raises(AssertionError, match=message):
        handler.run_test_case("case", folder, folder, {"follows": function}, None)


def test_a_broken_rule_is_also_a_runtime_error(folder):
    (folder / "rules.txt").write_text("out:b < 1")
    handler = MetamorphicTestingHandler(INPUTS, OUTPUTS)
    with pytest.raises(RuntimeError, match="at 2 s: out:b = 1"):
        handler.run_test_case("case", folder, folder, None, folder / "rules.txt")
    assert handler.outputs["b"].curr_state == 0


def test_memory_is_private_fresh_and_kept_only_if_returned(folder, caplog):
    seen = {"kept": [], "lost": []}

    def count(name, memory):
        memory["calls"] = memory.get("calls", 0) + 1
        seen[name].append(memory["calls"])
        return memory if name == "kept" else None

    relations = {name: lambda i, o, memory, name=name: count(name, memory) for name in seen}
    handler = MetamorphicTestingHandler(INPUTS, OUTPUTS)
    for case in "xy":
        handler.run_test_case(case, folder, folder, relations, None)
    assert seen == {"kept": [1, 2, 3, 4] * 2, "lost": [1] * 8}
    assert "'lost' fills its memory but never returns it" in caplog.text


def test_a_visualizer_sees_each_step_before_the_relations(folder):
    events = []

    class Recorder(Visualizer):
        def update(self, wr):
            b = wr.outputs["b"]
            events.append((wr.sim_time, b.curr_time, b.next_time, b.next_state, b.finished))
            assert list(wr.port_values["case"])[-1] == wr.sim_time

        def show(self):
            events.append("show")

    handler = MetamorphicTestingHandler(INPUTS, OUTPUTS, Recorder(), True)
    handler.run_test_case("case", folder, folder, {"f": lambda i, o: events.append("f")}, None)
    assert events[::3] == [
        (1000, None, 1500, [0], False),
        (1500, 1500, 2000, [1], False),
        (2000, 2000, 9000, [0], False),
        (9000, 9000, None, None, True),
    ]
    assert events[1:3] == ["show", "f"]
    assert handler.port_values["case"][1000] == ({"a": [0]}, {"b": None})
    assert 1001 not in handler.port_values["case"]


def test_nothing_passes_in_silence(folder, caplog):
    def idle(inputs, outputs):
        if inputs["a"] == 7:
            assert outputs["b"] == 7

    def early(inputs, outputs):
        assert outputs["b"] >= 0

    handler = documented(folder, idle=idle, early=early, returns=lambda i, o: i["a"] == 0)
    with pytest.raises(AssertionError, match="It returned False"):
        handler.run()
    assert [outcome.verdict for outcome in handler.outcomes] == [
        "never fired",
        "undecided",
        "broken",
    ]
    assert broken_at(handler.outcomes[2]) == [2, 9]
    assert "never reached the assert" in caplog.text
    assert sys.gettrace() is None


def test_an_empty_relation_is_no_pass(folder, caplog):
    def empty(inputs, outputs):
        """To be written."""

    documented(folder, empty=empty).run()
    assert "it has no assert, so it tested nothing" in caplog.text


def test_a_port_that_falls_silent_is_no_pass(tmp_path):
    write_ports(tmp_path, a="0 1|99 1", b="|".join(f"{time} 1" for time in range(20)))
    with pytest.raises(AssertionError, match="out:b falls silent at 99 s"):
        documented(tmp_path, follows=with_ports).run()
    handler = MetamorphicTestingHandler(INPUTS, OUTPUTS, holds=["b"])
    handler.run_test_case("case", tmp_path, tmp_path, {"follows": with_ports})
    assert handler.outcomes[0].verdict == "held"


def test_a_crash_is_an_error_with_its_step(folder):
    with pytest.raises(MutamorphError, match=r"'typo' crashed at 1 s .*KeyError"):
        documented(folder, typo=lambda inputs, outputs: inputs["b"]).run()


def test_importing_loads_no_torch_or_plotting():
    code = (
        "import sys; from mutamorph import MetamorphicTestingHandler, Visualizer; "
        "assert not {'torch', 'matplotlib', 'snakemake'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
