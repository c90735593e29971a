"""The gate on simulations, through the command and the Python call."""

import subprocess
import sys

import pandas as pd
import pytest

import mutamorph
from tests.workflow import Project

LOG = "time,a,t\n0,0,1\n1,0,7\n2,0,6\n3,1,2\n"
FIRES, IDLE = "out:t < 9", "in:a == 7 -> out:t < 0"
SIMULATIONS = {
    "sound": [FIRES, IDLE],
    "broken": ["out:t < 5", FIRES],
    "idle": [IDLE],
    "endless": [FIRES, "out:t > 99 within 60 s"],
    "late": [FIRES, "in:a == 1 -> out:t > 99 within 60 s"],
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gate"))
    (project.folder / "run.csv").write_text(LOG)
    project.configure(
        {"simulations": {name: {"table": "run.csv", "rules": r} for name, r in SIMULATIONS.items()}}
    )
    project.run("check", succeeds=False)
    project.printed = project.run("check", succeeds=False)
    return project


def lines_on(name, project):
    return [line for line in project.printed.splitlines() if line.startswith(f"{name}: ")]


def test_a_sound_simulation_passes_and_is_warned_again(checked):
    warning, line = lines_on("sound", checked)
    assert f"Warning: `{IDLE}`: its condition never fired" in warning
    assert "measured no violation in 4 tested steps, margin 2; allowed no violation: pass" in line


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("broken", "`out:t < 5` is broken, first at 1 s: measured 2 violations"),
        ("idle", "rules that fired: measured none"),
        ("endless", "measured no decided step"),
        ("late", "measured no decided step"),
    ],
)
def test_no_pass_without_evidence(checked, name, reason):
    (failed,) = [line for line in lines_on(name, checked) if "FAIL" in line]
    assert reason in failed


@pytest.mark.parametrize("name", SIMULATIONS)
def test_the_call_gives_the_workflows_tables(checked, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = checked.folder / "run.csv"
    for trace in (file, pd.read_csv(file)):
        found = mutamorph.check_traces(trace, SIMULATIONS[name])
        for table in ("rules", "violations", "intervals"):
            pd.testing.assert_frame_equal(getattr(found, table), checked.table(f"{name}/{table}"))
    assert not list(tmp_path.iterdir())
    if name == "sound":
        assert "The check passed" in found.check()
    else:
        with pytest.raises(AssertionError, match="The check failed"):
            found.check()


def test_the_call_loads_no_torch():
    code = (
        "import sys, pandas, mutamorph; frame = pandas.DataFrame({'time': [0], 't': [1]}); "
        "mutamorph.check_traces(frame, ['out:t < 5']).check(); "
        "assert not {'torch', 'matplotlib', 'snakemake'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
