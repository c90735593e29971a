import shutil
import sys
from pathlib import Path

import psutil
import pytest

from mutamorph.config.load import parse
from mutamorph.core.errors import MutamorphError
from mutamorph.report.blocks import Chart
from mutamorph.runner.bundle import BUNDLE
from mutamorph.stages.traces.judge import check_runs
from mutamorph.stages.traces.runs import load_runs
from mutamorph.stages.traces.settings import Changes, SimulationConfig, SimulatorConfig
from mutamorph.stages.traces.simulate import Simulator
from mutamorph.tables import read_table
from tests.traces.helpers import write_ports
from tests.workflow import stored_section


def simulate(folder, inputs, simulator, changes, log):
    Simulator(simulator, {port: Path(file) for port, file in inputs.items()}).run(
        folder, log, changes
    )


def run(folder, **written):
    config = parse(SimulationConfig, written)
    check_runs(load_runs(config, folder), config.strict).save(folder / "results")
    return read_table(folder / "results" / "violations.parquet")


def test_the_demo_catches_its_fault_and_passes_once_that_is_mended(project):
    shutil.copytree(BUNDLE / "resources/examples/boiler", project.folder, dirs_exist_ok=True)
    simulator = {"command": "boiler.py {inputs} {outputs}", "outputs": ["temp", "burner", "alarm"]}
    boiler = {"inputs": {"demand": "demand.txt", "level": "level.txt"}, "rules": "rules.txt"}
    boiler |= {"simulator": simulator, "followups": {"later": {"shift": 60}}}
    project.configure({"simulations": {"boiler": boiler}})
    project.run("results/boiler/violations.parquet", "--cores", 1)
    violations = project.table("boiler/violations")
    assert set(violations["relation"]) == {"in:level < 30 -> out:burner == 0"}
    assert violations["time"].min() == 200
    report = stored_section("traces", project.results / "boiler")
    assert report.findings[0].startswith("1 of 9 rules broke")
    assert sum(isinstance(block, Chart) for block in report.blocks) == 2

    script = project.folder / "boiler.py"
    script.write_text(script.read_text().replace("+ BAND", "+ BAND and level >= LOW_WATER"))
    project.run("results/boiler/violations.parquet", "--cores", 1)
    assert set(project.table("boiler/rules")["verdict"]) == {"held"}


def test_recorded_runs_are_compared_on_the_source_clock(tmp_path):
    files = write_ports(tmp_path, y="0 0|1 1|2 2", late="0 0|11 2|12 5")
    (tmp_path / "checks.py").write_text(
        "def doubles(source, followup):\n"
        "    assert followup['out:y'] == 2 * source['out:y']\n"
        "MM_RELATIONS = {'doubles': doubles}\n"
    )
    rule = "followup.out:y == 2 * source.out:y"
    twice = {"outputs": {"y": files["late"]}, "shift": 10}
    twice |= {"rules": [rule], "relations": str(tmp_path / "checks.py")}
    violations = run(tmp_path, outputs={"y": files["y"]}, followups={"twice": twice})
    assert violations[["relation", "time", "followup"]].to_numpy().tolist() == [
        ["doubles", 2, "twice"],
        [rule, 2, "twice"],
    ]


def test_a_table_and_strictness(tmp_path):
    (tmp_path / "run.csv").write_text("time,a,b\n0,0,$x^$\n5,1,off\n")
    written = {"table": str(tmp_path / "run.csv"), "rules": ["in:a -> out:b == 'on' within 1 s"]}
    assert run(tmp_path, **written).empty
    report = stored_section("traces", tmp_path / "results")
    assert "undecided at 1 step" in report.warnings[0]
    report.blocks[-1].figure.draw_without_rendering()
    assert list(run(tmp_path, **written, strict=True)["time"]) == [5]


def test_a_violation_between_steps_has_its_time_and_interval(tmp_path):
    files = write_ports(tmp_path, y="|".join(f"{10 * t} {int(t == 700)}" for t in range(999)))
    violations = run(tmp_path, outputs=files, rules=["out:y for at least 4 s -> not out:y"])
    assert list(violations["time"]) == [7004]
    intervals = read_table(tmp_path / "results/intervals.parquet")
    assert intervals[["start", "end"]].to_numpy().tolist() == [[7004, 7010]]


def test_the_outline_of_a_long_trace_keeps_a_spike(tmp_path):
    files = write_ports(tmp_path, y="|".join(f"{t} {9 * (t == 70_001)}" for t in range(99_000)))
    assert list(run(tmp_path, outputs=files, rules=["out:y < 9"])["time"]) == [70_001]
    signals = read_table(tmp_path / "results/work/signals.parquet")
    signals = signals[signals["port"] == "out:y"]
    assert len(signals) <= 600
    assert signals["high"].max() == 9


def test_inputs_are_transformed_and_keep_their_format(tmp_path):
    inputs = write_ports(tmp_path, a="00:00:01 1|00:00:01 2 3", b="0.5 3.0")
    simulator = SimulatorConfig(command="cp {in:a} {out:y}", outputs=["y"])
    changes = Changes(shift=60, swap=["a", "b"], scale={"b": 2}, offset={"b": 0.5})
    simulate(tmp_path / "run", inputs, simulator, changes, tmp_path / "log")
    assert (tmp_path / "run/outputs/y.txt").read_text() == "60.5 3.0\n"
    assert (tmp_path / "run/inputs/b.txt").read_text() == "00:01:01 2.5\n00:01:01 4.5 6.5\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([sys.executable, "-c", "raise SystemExit('no licence')"], "status 1: no licence"),
        (["true"], "wrote no y.txt"),
        (["./absent"], "cannot start"),
    ],
)
def test_a_failing_simulator_is_an_error(tmp_path, command, message):
    simulator = SimulatorConfig(command=command, outputs=["y"])
    with pytest.raises(MutamorphError, match=message):
        simulate(tmp_path / "run", {}, simulator, Changes(), tmp_path / "log")


def test_the_time_limit_also_stops_children(tmp_path):
    simulator = SimulatorConfig(command=["sh", "-c", "sleep 60 & echo $!; wait"], timeout=1)
    with pytest.raises(MutamorphError, match="stopped after 1 s"):
        simulate(tmp_path / "run", {}, simulator, Changes(), tmp_path / "log")
    child = int((tmp_path / "log").read_text())
    if psutil.pid_exists(child):
        psutil.wait_procs([psutil.Process(child)], timeout=0.5)
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


SIMULATOR = {"command": "sim {inputs} {outputs}", "outputs": ["y"]}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({}, "nothing would be checked"),
        ({"relations": "rules.txt"}, "goes under `rules`"),
        ({"followups": {"f": {"shift": 1}}}, "needs `outputs`, or a `simulator`"),
        ({"followups": {"f": {"scale": {"b": 2}}}, "simulator": SIMULATOR}, "no input 'b'"),
        ({"rules": "r", "simulator": SIMULATOR | {"command": "sim a.txt"}}, "must hold {inputs}"),
        ({"rules": "r", "simulator": SIMULATOR | {"command": "sim {in:b}"}}, "is no port"),
        ({"rules": "r", "simulator": SIMULATOR | {"command": "sim > y"}}, "needs a shell"),
    ],
)
def test_configs_that_would_check_nothing_are_refused(written, message):
    with pytest.raises(MutamorphError, match=message):
        parse(SimulationConfig, {"inputs": {"a": "a.txt"}, **written})
